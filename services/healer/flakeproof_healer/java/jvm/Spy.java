package flakeproof.jvm;

import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Properties;
import org.apache.maven.eventspy.AbstractEventSpy;
import org.apache.maven.execution.ExecutionEvent;
import org.apache.maven.model.Model;
import org.apache.maven.model.io.xpp3.MavenXpp3Writer;
import org.apache.maven.project.MavenProject;

/** Runs inside Maven. Writes each module's effective POM, with its paths as properties. */
public final class Spy extends AbstractEventSpy {
  private int written;

  @Override
  public synchronized void onEvent(Object any) throws Exception {
    if (!(any instanceof ExecutionEvent)) return;
    ExecutionEvent event = (ExecutionEvent) any;
    if (event.getType() != ExecutionEvent.Type.MojoSucceeded
        || !event.getMojoExecution().getGoal().equals("testCompile")) return;
    MavenProject project = event.getProject();
    Model model = project.getModel().clone();
    Properties known = model.getProperties();
    known.putAll(event.getSession().getUserProperties());
    known.put("spy.folder", project.getBasedir().getPath());
    known.put("spy.repository", event.getSession().getLocalRepository().getBasedir());
    known.put("spy.main.roots", String.join("\n", project.getCompileSourceRoots()));
    known.put("spy.test.roots", String.join("\n", project.getTestCompileSourceRoots()));
    known.put("spy.main.path", String.join("\n", project.getCompileClasspathElements()));
    known.put("spy.test.path", String.join("\n", project.getTestClasspathElements()));
    // Any text may be a property's name, and only some can be a tag.
    Properties tags = new Properties();
    known.forEach((key, value) -> tags.put("_" + key.toString().replaceAll("[^\\w.]", "-"), value));
    model.setProperties(tags);
    String name = String.format("%05d.xml", written++);
    try (OutputStream out = Files.newOutputStream(Paths.get(System.getProperty("spy.out"), name))) {
      model.setModelEncoding("UTF-8");
      new MavenXpp3Writer().write(out, model);
    }
  }
}
