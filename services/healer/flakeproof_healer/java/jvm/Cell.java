package flakeproof.jvm;

import java.util.*;

/** One piece of state, with the value that it had when the cell was made. */
final class Cell {
  interface Reader<T> {
    T read() throws Exception;
  }

  interface Writer<T> {
    void write(T value) throws Exception;
  }

  final String kind, name;
  final Object was;
  private final Reader<?> reader;
  private final Writer<Object> writer;

  @SuppressWarnings("unchecked")
  <T> Cell(String kind, String name, Reader<T> reader, Writer<T> writer) {
    this.kind = kind;
    this.name = name;
    this.reader = reader;
    this.writer = (Writer<Object>) writer;
    was = now();
  }

  /** What the JDK keeps for the whole JVM, system properties aside. */
  static List<Cell> globals() {
    Thread main = Thread.currentThread();
    List<Cell> all = new ArrayList<>();
    all.add(new Cell("jvm", "locale", Locale::getDefault, Locale::setDefault));
    all.add(new Cell("jvm", "zone", TimeZone::getDefault, TimeZone::setDefault));
    all.add(new Cell("jvm", "out", () -> System.out, System::setOut));
    all.add(new Cell("jvm", "err", () -> System.err, System::setErr));
    all.add(new Cell("jvm", "in", () -> System.in, System::setIn));
    all.add(new Cell("jvm", "security", System::getSecurityManager, System::setSecurityManager));
    all.add(new Cell("jvm", "loader", main::getContextClassLoader, main::setContextClassLoader));
    return all;
  }

  Object now() {
    try {
      return reader.read();
    } catch (Exception | LinkageError unreadable) {
      return null;
    }
  }

  boolean changed() {
    return !same(was, now());
  }

  void undo() {
    try {
      writer.write(was);
    } catch (Exception unwritable) {
      // Then the experiment shows that undoing it does not help.
    }
  }

  /** Never calls the project's own `equals`. */
  boolean same(Object a, Object b) {
    if (a == b || a == null || b == null) return a == b;
    if (a instanceof Contents && b instanceof Contents) {
      Object[] these = ((Contents) a).items, those = ((Contents) b).items;
      if (these.length != those.length) return false;
      for (int i = 0; i < these.length; i++) if (!same(these[i], those[i])) return false;
      return true;
    }
    return (isValue(a) || a instanceof Locale || a instanceof TimeZone) && a.equals(b);
  }

  static boolean isValue(Object any) {
    boolean isNumber = any instanceof Number && any instanceof Comparable;
    return isNumber || any instanceof String || any instanceof Boolean || any instanceof Character;
  }

  static final class Contents {
    final Object[] items;

    Contents(Object[] items) {
      this.items = items;
    }
  }
}
