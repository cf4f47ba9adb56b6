package flakeproof.jvm;

import java.io.*;
import java.net.*;
import java.util.*;
import java.util.function.*;
import java.util.regex.Pattern;
import javax.tools.ToolProvider;

/** Answers requests, which are lines of a key and a value, with lines of JSON. */
public final class Host {
  public static void main(String[] pipes) throws Exception {
    BufferedReader in =
        new BufferedReader(new InputStreamReader(new FileInputStream(pipes[0]), "UTF-8"));
    PrintStream out = new PrintStream(new FileOutputStream(pipes[1]), true, "UTF-8");
    Map<String, List<String>> request = new HashMap<>();
    for (String line; (line = in.readLine()) != null; ) {
      if (!line.isEmpty()) {
        String[] pair = line.split(" ", 2);
        request.computeIfAbsent(pair[0], key -> new ArrayList<>()).add(pair[1]);
        continue;
      }
      boolean reusable = false;
      try {
        if (request.containsKey("javac")) reusable = compile(request.get("javac"), out);
        else if (request.containsKey("isolate")) reusable = isolate(request, out);
        else new Session().accept(request, out);
      } catch (Throwable trouble) {
        out.println(Session.json("trouble", Session.describe(trouble)));
      }
      out.println(Session.json("reusable", reusable));
      if (!reusable) break;
      request = new HashMap<>();
    }
    Runtime.getRuntime().halt(0);
  }

  private static boolean compile(List<String> arguments, PrintStream out) {
    OutputStream said = new ByteArrayOutputStream();
    String[] words = arguments.toArray(new String[0]);
    if (ToolProvider.getSystemJavaCompiler().run(null, said, said, words) != 0) {
      out.println(Session.json("uncompiled", said));
    }
    return true;
  }

  /** Runs with new copies of all classes, and says whether the JVM is as it was afterwards. */
  @SuppressWarnings("unchecked")
  private static boolean isolate(Map<String, List<String>> request, PrintStream out)
      throws Exception {
    Set<Thread> threads = Thread.getAllStackTraces().keySet();
    List<Cell> globals = Cell.globals();
    Properties properties = (Properties) System.getProperties().clone();
    try (Loader loader = new Loader()) {
      Thread.currentThread().setContextClassLoader(loader);
      Object session = loader.loadClass(Session.class.getName()).getConstructor().newInstance();
      ((BiConsumer<Object, Object>) session).accept(request, out);
      if (request.containsKey("loaded")) {
        for (String name : loader.loaded.toArray(new String[0])) {
          out.println(Session.json("loaded", name));
        }
      }
    }
    for (Cell cell : globals) if (cell.changed()) cell.undo();
    System.setProperties(properties);
    return Thread.getAllStackTraces().keySet().stream()
        .allMatch(thread -> threads.contains(thread) || thread.getName().contains("reaper"));
  }

  private static final class Loader extends URLClassLoader {
    static final Pattern SHARED =
        Pattern.compile(
            "org\\.(opentest4j|junit\\.platform\\.(commons|engine|launcher)"
                + "|junit\\.jupiter\\.(api|engine|params))\\.(?!.*Kt).*");
    // JUnit 5 would remember one copy of the class of JUnit 4's failed assumptions.
    static final boolean HAS_JUNIT_4 = getSystemResource("org/junit/Test.class") != null;
    final List<String> loaded = new Vector<>();

    Loader() throws MalformedURLException {
      super(new URL[0], getSystemClassLoader().getParent());
      for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
        addURL(new File(entry).toURI().toURL());
      }
    }

    /** JUnit 5 keeps nothing between runs, and takes longer to load than most tests do to run. */
    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
      boolean isShared = !HAS_JUNIT_4 && SHARED.matcher(name).matches();
      return isShared ? getSystemClassLoader().loadClass(name) : super.loadClass(name, resolve);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
      Class<?> found = super.findClass(name);
      loaded.add(name);
      return found;
    }
  }
}
