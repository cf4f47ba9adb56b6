package flakeproof.jvm;

import java.io.File;
import java.nio.file.*;
import java.util.*;

/** Sees what earlier tests change, and undoes chosen changes just before the last test. */
final class Experiment {
  private static final List<Class<?>> owners = new ArrayList<>();
  private static final Map<Cell, Object> traced = new LinkedHashMap<>();
  private static List<Cell> cells;
  private static Properties properties;
  private static Map<String, String> files;
  private static boolean isOver;
  private static String lastPlaces = "";

  /** A class's state can only be remembered once the class is initialised. */
  static void prepare() {
    isOver = Session.asked("experiment").isEmpty();
    for (String name : Session.asked("initialise")) {
      try {
        owners.add(Session.load(name, true));
      } catch (Throwable unusable) {
        // If that matters, the outcome changes, and the class is left out next time.
      }
    }
  }

  static void remember() {
    if (isOver || cells != null) return;
    cells = new ArrayList<>(Cell.globals());
    cells.addAll(Heap.cells(owners));
    properties = (Properties) System.getProperties().clone();
    files = files();
    List<String> chosen = new ArrayList<>(Session.asked("undo"));
    chosen.addAll(Session.asked("trace"));
    for (String id : chosen) {
      if (id.startsWith("property ")) cells.add(property(id.substring(9)));
      if (id.startsWith("file ")) cells.add(file(id.substring(5)));
    }
    for (Cell cell : cells) if (isAsked("trace", cell)) traced.put(cell, withSize(cell.was));
  }

  static synchronized void trace(boolean isAfter) {
    if (isOver || traced.isEmpty()) return;
    String here = Session.places(new Throwable().getStackTrace());
    for (Map.Entry<Cell, Object> last : traced.entrySet()) {
      Cell cell = last.getKey();
      Object now = withSize(cell.now());
      if (!cell.same(last.setValue(now), now)) {
        Session.tell("traced", cell.kind + " " + cell.name, "places", isAfter ? here : lastPlaces);
      }
    }
    lastPlaces = here;
  }

  /** A test may give a field a new, harmless table, and only then spoil that. */
  private static Object withSize(Object value) {
    if (value == null || value.getClass().getClassLoader() != null) return value;
    Object items = value instanceof Map ? ((Map<?, ?>) value).keySet() : value;
    if (!(items instanceof Collection)) return value;
    return new Cell.Contents(new Object[] {value, ((Collection<?>) items).size()});
  }

  static void intervene() {
    if (isOver || cells == null) return;
    trace(false);
    isOver = true;
    if (Session.asked("observe").isEmpty()) {
      for (Cell cell : cells) if (isAsked("undo", cell)) cell.undo();
      return;
    }
    for (Cell cell : cells) if (cell.changed()) report(cell.kind, cell.name, cell.was);
    compare("property", properties, System.getProperties());
    compare("file", files, files());
  }

  /** As Java sees them, and as a child does, which also shows what native code has set. */
  static void tellVariables() {
    System.getenv().forEach((name, value) -> Session.tell("variable", name + "=" + value));
    ProcessBuilder child = new ProcessBuilder("/usr/bin/env", "-0");
    try (Scanner pairs = new Scanner(child.start().getInputStream()).useDelimiter("\0")) {
      while (pairs.hasNext()) Session.tell("variable", pairs.next());
    } catch (Exception refused) {
      // Java's view will have to do.
    }
  }

  private static boolean isAsked(String what, Cell cell) {
    List<String> ids = Session.asked(what);
    return !ids.isEmpty() && ids.contains(cell.kind + " " + cell.name);
  }

  private static void compare(String kind, Map<?, ?> before, Map<?, ?> after) {
    // So that a file comes before its folder, and is preferred.
    Set<String> keys = new TreeSet<>(Comparator.reverseOrder());
    for (Object key : before.keySet()) keys.add(key.toString());
    for (Object key : after.keySet()) keys.add(key.toString());
    for (String key : keys) {
      if (!Objects.equals(before.get(key), after.get(key))) report(kind, key, before.get(key));
    }
  }

  private static void report(String kind, String name, Object was) {
    String literal = was == null ? "null" : "";
    if (was instanceof Boolean || was instanceof Integer) literal = was.toString();
    if (was instanceof Long) literal = was + "L";
    if (was instanceof Cell.Contents && ((Cell.Contents) was).items.length == 0) literal = "empty";
    if ("".equals(was)) literal = "empty";
    Session.tell("kind", kind, "name", name, "was", literal);
  }

  private static Cell property(String key) {
    return new Cell("property", key, () -> System.getProperty(key), old -> {
      if (old == null) System.clearProperty(key);
      else System.setProperty(key, old);
    });
  }

  private static Cell file(String name) {
    Path path = Paths.get(name);
    Cell.Reader<String> content =
        () -> Files.isDirectory(path) ? "/" : ":" + new String(Files.readAllBytes(path), "ISO-8859-1");
    return new Cell("file", name, content, old -> {
      if (old == null) remove(path.toFile());
      else if (old.equals("/")) Files.createDirectories(path);
      else Files.write(path, old.substring(1).getBytes("ISO-8859-1"));
    });
  }

  private static void remove(File file) {
    for (File child : children(file)) remove(child);
    file.delete();
  }

  /** By their paths from the working directory. */
  private static Map<String, String> files() {
    Map<String, String> found = new HashMap<>();
    Deque<File> waiting = new ArrayDeque<>();
    for (String folder : Session.asked("experiment")) waiting.add(new File(folder));
    Path here = Paths.get("").toAbsolutePath();
    for (File file; (file = waiting.poll()) != null; ) {
      String stamp = file.isDirectory() ? "/" : file.length() + " " + file.lastModified();
      found.put(here.relativize(file.toPath()).toString(), stamp);
      Collections.addAll(waiting, children(file));
    }
    return found;
  }

  private static File[] children(File file) {
    File[] all = Files.isSymbolicLink(file.toPath()) ? null : file.listFiles();
    return all == null ? new File[0] : all;
  }
}
