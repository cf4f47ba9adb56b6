package flakeproof.jvm;

import java.io.PrintStream;
import java.util.*;
import java.util.function.BiConsumer;

/** Lists the tests of some classes, or runs tests in a given order. */
public final class Session implements BiConsumer<Map<String, List<String>>, PrintStream> {
  interface Framework {
    void list(Class<?> owner);

    /** Says false, having run nothing, if it cannot keep the order within one run of the class. */
    boolean run(Class<?> owner, List<String> methods) throws Exception;
  }

  private static PrintStream out;
  private static Map<String, List<String>> request;
  private static List<String> group;
  private static String listing;
  private static int first, step, steps;
  private static long began;
  private static boolean isAligned;
  private static final int HASHES = Integer.getInteger("flakeproof.hashes", 0);
  private static final Map<String, Framework> frameworks = new HashMap<>();

  @Override
  public void accept(Map<String, List<String>> asked, PrintStream events) {
    request = asked;
    out = events;
    Marks.begin();
    if (HASHES != 0) alignHashes();
    for (String name : asked("list")) {
      listing = name;
      for (String kind : asked("framework")) {
        try {
          framework(kind).list(load(name, false));
        } catch (Throwable broken) {
          tell("broken", name, "message", describe(broken));
        }
      }
    }
    // Each entry is a framework, a class, and methods to run in one run of that class.
    for (String entry : asked("run")) steps += entry.split("\t").length - 2;
    Experiment.prepare();
    if (asked("run").size() > 1 || steps == 1) Experiment.remember();
    for (String entry : asked("run")) {
      List<String> words = Arrays.asList(entry.split("\t"));
      run(words.get(0), words.get(1), words.subList(2, words.size()));
    }
    Marks.report(-1);
    if (!asked("variables").isEmpty()) Experiment.tellVariables();
  }

  private static void run(String kind, String owner, List<String> methods) {
    group = methods;
    step = first;
    tell("started", step);
    if (first == steps - 1) Experiment.intervene();
    try {
      if (!framework(kind).run(load(owner, false), methods)) {
        for (String method : methods) run(kind, owner, Collections.singletonList(method));
        return;
      }
    } catch (Throwable trouble) {
      classEnded("failed", trouble, false);
    }
    Thread.interrupted();
    first += methods.size();
  }

  static void started(String method) {
    step = first + Math.max(0, group.indexOf(method));
    tell("started", step);
    Experiment.remember();
    if (step == steps - 1) Experiment.intervene();
    if (step == steps - 1 && !isAligned && asked("isolate").isEmpty()) {
      isAligned = true;
      alignHashes();
    }
    Marks.report(-1);
    began = System.nanoTime();
  }

  /**
   * A new JVM's main thread always draws the same series of identity hash codes. Skipping to a
   * mark in it makes them depend on the seed, and little on how many were drawn before.
   */
  private static void alignHashes() {
    for (int i = 0; i < 5_000_000 && (new Object().hashCode() & 0x1FFFF) != HASHES; i++) {}
  }

  static void ended(String method, String outcome, Throwable why) {
    if (!group.contains(method)) return;
    int at = first + group.indexOf(method);
    Marks.report(at);
    String places = why == null ? "" : places(why.getStackTrace());
    tell("step", at, "outcome", outcome, "message", describe(why), "places", places,
        "milliseconds", began == 0 ? 0 : (System.nanoTime() - began) / 1_000_000);
  }

  /** A failure after the tests have run counts against the last of them. */
  static void classEnded(String outcome, Throwable why, boolean afterTests) {
    for (String method : afterTests ? group.subList(step - first, step - first + 1) : group) {
      ended(method, outcome, why);
    }
  }

  static void found(String kind, String owner, String method, String alias) {
    tell("test", owner + "#" + method, "framework", kind, "alias", alias, "via", listing);
  }

  private static Framework framework(String kind) throws Exception {
    if (!frameworks.containsKey(kind)) {
      Object made = load("flakeproof.jvm." + kind, true).getDeclaredConstructor().newInstance();
      frameworks.put(kind, (Framework) made);
    }
    return frameworks.get(kind);
  }

  static Class<?> load(String name, boolean initialise) throws ClassNotFoundException {
    return Class.forName(name, initialise, Session.class.getClassLoader());
  }

  static List<String> asked(String key) {
    return request.getOrDefault(key, Collections.emptyList());
  }

  static String places(StackTraceElement[] stack) {
    StringJoiner lines = new StringJoiner("\n");
    for (StackTraceElement at : stack) {
      if (!at.getClassName().matches("(java|jdk|sun|junit|org\\.junit|flakeproof)\\..*")) {
        lines.add(at.getClassName() + " " + at.getLineNumber());
      }
      if (lines.length() > 3000) break;
    }
    return lines.toString();
  }

  static String describe(Throwable why) {
    if (why == null) return "";
    String text = why + (why.getCause() == null ? "" : "\nCaused by: " + why.getCause());
    // Only whole lines: half a secret would escape redaction.
    return text.length() < 4000 ? text : text.substring(0, text.lastIndexOf('\n', 4000) + 1);
  }

  static void tell(Object... pairs) {
    out.println(json(pairs));
  }

  static String json(Object... pairs) {
    StringBuilder text = new StringBuilder();
    for (int i = 0; i < pairs.length; i++) {
      text.append(i == 0 ? "{\"" : i % 2 == 1 ? ":\"" : ",\"");
      for (char c : String.valueOf(pairs[i]).toCharArray()) {
        if (c >= ' ' && c != '"' && c != '\\') text.append(c);
        else text.append("\\u").append(Integer.toHexString(0x10000 + c).substring(1));
      }
      text.append('"');
    }
    return text.append('}').toString();
  }
}
