package flakeproof.jvm;

import java.util.*;
import org.junit.platform.engine.*;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.*;
import org.junit.platform.launcher.*;
import org.junit.platform.launcher.core.*;

final class JUnit5 implements Session.Framework {
  private final Launcher launcher = LauncherFactory.create();

  @Override
  public void list(Class<?> owner) {
    TestPlan plan = launcher.discover(request(owner).build());
    for (TestIdentifier root : plan.getRoots()) {
      for (TestIdentifier test : plan.getDescendants(root)) {
        MethodSource source = source(test.getSource());
        if (source == null) continue;
        String name = source.getClassName() + "::" + test.getLegacyReportingName();
        String shown = plan.getParent(test).get().getDisplayName() + "::" + test.getDisplayName();
        for (String alias : Arrays.asList(name, shown)) {
          // A trailing bracket stands for the numbers that its invocations get.
          String whole = test.isContainer() ? alias + "[" : alias;
          Session.found("JUnit5", source.getClassName(), source.getMethodName(), whole);
        }
      }
    }
  }

  @Override
  public boolean run(Class<?> owner, List<String> methods) {
    // The one hook that every version has, and that no @TestMethodOrder overrules.
    Set<TestDescriptor> sorted = new HashSet<>();
    PostDiscoveryFilter chosen =
        test -> {
          MethodSource source = source(test.getSource());
          if (source == null) return FilterResult.included("");
          TestDescriptor parent = test.getParent().get();
          if (sorted.add(parent)) {
            List<TestDescriptor> all = new ArrayList<>(parent.getChildren());
            all.sort(Comparator.comparing(each -> methods.indexOf(method(each.getSource()))));
            all.forEach(parent::removeChild);
            all.forEach(parent::addChild);
          }
          boolean isOwn = source.getClassName().equals(owner.getName());
          return FilterResult.includedIf(isOwn && methods.contains(source.getMethodName()));
        };
    launcher.execute(request(owner).filters(chosen).build(), new Listener());
    return true;
  }

  private static final class Listener implements TestExecutionListener {
    private final Deque<String> running = new ArrayDeque<>();
    private boolean anyStarted;

    public void executionStarted(TestIdentifier test) {
      // A dynamic test counts for its factory, whatever its source.
      String method = running.isEmpty() ? method(test.getSource()) : running.peek();
      if (method.isEmpty()) return;
      running.push(method);
      anyStarted = true;
      Session.started(method);
    }

    public void executionSkipped(TestIdentifier test, String reason) {
      end(method(test.getSource()), "skipped", null);
    }

    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
      String method = running.isEmpty() ? "" : running.pop();
      Throwable why = result.getThrowable().orElse(null);
      if (result.getStatus() == TestExecutionResult.Status.FAILED) end(method, "failed", why);
      else if (result.getStatus() == TestExecutionResult.Status.ABORTED) end(method, "skipped", why);
      else if (test.isTest()) end(method, "passed", null);
    }

    private void end(String method, String outcome, Throwable why) {
      if (method.isEmpty()) Session.classEnded(outcome, why, anyStarted);
      else Session.ended(method, outcome, why);
    }
  }

  private static LauncherDiscoveryRequestBuilder request(Class<?> owner) {
    return LauncherDiscoveryRequestBuilder.request()
        .selectors(DiscoverySelectors.selectClass(owner))
        .filters(EngineFilter.excludeEngines("junit-vintage"))
        .configurationParameter("junit.jupiter.execution.parallel.enabled", "false");
  }

  private static MethodSource source(Optional<TestSource> any) {
    return (MethodSource) any.filter(MethodSource.class::isInstance).orElse(null);
  }

  private static String method(Optional<TestSource> any) {
    return source(any) == null ? "" : source(any).getMethodName();
  }
}
