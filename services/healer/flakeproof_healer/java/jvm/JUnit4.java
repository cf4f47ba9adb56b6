package flakeproof.jvm;

import java.lang.reflect.*;
import java.util.*;
import org.junit.runner.*;
import org.junit.runner.manipulation.*;
import org.junit.runner.notification.*;

/** Also runs the tests of JUnit 3. */
final class JUnit4 implements Session.Framework {
  @Override
  public void list(Class<?> owner) {
    if (Modifier.isAbstract(owner.getModifiers()) || !holdsTests(owner)) return;
    for (Description test : leaves(Request.aClass(owner).getRunner().getDescription())) {
      if (test.getMethodName() != null && test.getTestClass() != null) {
        String alias = test.getClassName() + "::" + test.getMethodName();
        Session.found("JUnit4", test.getClassName(), method(test), alias);
      }
    }
  }

  @Override
  public boolean run(Class<?> owner, List<String> methods) {
    Filter chosen =
        new Filter() {
          public boolean shouldRun(Description any) {
            return leaves(any).stream().anyMatch(test -> methods.contains(method(test)));
          }

          public String describe() {
            return methods.toString();
          }
        };
    Comparator<Description> byPlace = Comparator.comparing(test -> methods.indexOf(method(test)));
    Runner runner = Request.aClass(owner).filterWith(chosen).sortWith(byPlace).getRunner();
    Set<String> planned = new LinkedHashSet<>();
    for (Description test : leaves(runner.getDescription())) planned.add(method(test));
    if (methods.size() > 1 && !new ArrayList<>(planned).equals(methods)) return false;
    JUnitCore core = new JUnitCore();
    core.addListener(new Listener(methods));
    core.run(runner);
    return true;
  }

  private static final class Listener extends RunListener {
    private final List<String> methods;
    private boolean anyStarted, decided;

    Listener(List<String> methods) {
      this.methods = methods;
    }

    public void testStarted(Description test) {
      anyStarted |= methods.contains(method(test));
      decided = false;
      Session.started(method(test));
    }

    public void testFailure(Failure failure) {
      end(failure.getDescription(), "failed", failure.getException());
    }

    public void testAssumptionFailure(Failure failure) {
      end(failure.getDescription(), "skipped", null);
    }

    public void testIgnored(Description test) {
      end(test, "skipped", null);
    }

    public void testFinished(Description test) {
      if (!decided) Session.ended(method(test), "passed", null);
    }

    private void end(Description test, String outcome, Throwable why) {
      decided = true;
      if (methods.contains(method(test))) Session.ended(method(test), outcome, why);
      else Session.classEnded(outcome, why, anyStarted);
    }
  }

  private static boolean holdsTests(Class<?> owner) {
    if (junit.framework.Test.class.isAssignableFrom(owner)) return true;
    for (Method method : owner.getMethods()) {
      if (method.isAnnotationPresent(org.junit.Test.class)) return true;
      if (method.getName().equals("suite") && Modifier.isStatic(method.getModifiers())) return true;
    }
    return owner.isAnnotationPresent(RunWith.class);
  }

  /** Without the parameters that runners add to a name. */
  private static String method(Description test) {
    return String.valueOf(test.getMethodName()).split("[\\[(\\t\\r\\n]", 2)[0].trim();
  }

  private static List<Description> leaves(Description top) {
    List<Description> found = new ArrayList<>();
    if (top.getChildren().isEmpty()) found.add(top);
    for (Description child : top.getChildren()) found.addAll(leaves(child));
    return found;
  }
}
