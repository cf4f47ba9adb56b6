package flakeproof.jvm;

import java.util.*;

/** What rewritten copies of a project's sources call. Each place has a number. */
public final class Marks {
  private static final Map<Integer, Integer> counts = new TreeMap<>();
  private static int fault = -1;

  static void begin() {
    for (String number : Session.asked("fault")) fault = Integer.parseInt(number);
  }

  /** Counts a visit, and says whether a fault is to be seeded here. */
  public static synchronized boolean at(int place) {
    counts.put(place, counts.getOrDefault(place, 0) + 1);
    return place == fault;
  }

  /** Follows an assertion, so one whose failure is caught does not count. */
  public static void held(int place) {
    if (at(place)) throw new AssertionError("a seeded fault");
  }

  /** Not one more, which a counter that is being waited for would pass through. */
  public static int result(int place, int value) {
    return at(place) ? ~value : value;
  }

  public static long result(int place, long value) {
    return at(place) ? ~value : value;
  }

  public static double result(int place, double value) {
    return at(place) ? -1 - value : value;
  }

  public static String result(int place, String value) {
    return at(place) ? value + "?" : value;
  }

  /** Stands before and after each statement of a test whose changes are traced. */
  public static void step(boolean isAfter) {
    Experiment.trace(isAfter);
  }

  static synchronized void report(int step) {
    if (!counts.isEmpty()) Session.tell("counts", counts, "during", step);
    counts.clear();
  }
}
