package flakeproof.jvm;

import flakeproof.jvm.Cell.Contents;
import java.lang.ref.Reference;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.atomic.*;
import java.util.logging.Logger;

/** Makes a cell of all that static fields lead to. The JDK's objects are read by their API. */
@SuppressWarnings({"unchecked", "rawtypes"})
final class Heap {
  private static final int MOST_CELLS = 400_000;
  private final List<Cell> cells = new ArrayList<>();
  private final Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
  private final Deque<Runnable> waiting = new ArrayDeque<>();

  /** Breadth first, so that each has its shortest name. */
  static List<Cell> cells(List<Class<?>> owners) {
    Heap heap = new Heap();
    for (Class<?> owner : owners) heap.fields(owner.getName() + "#", owner, null);
    while (!heap.waiting.isEmpty() && heap.cells.size() < MOST_CELLS) heap.waiting.remove().run();
    return heap.cells;
  }

  private void fields(String prefix, Class<?> type, Object holder) {
    try {
      for (Field field : type.getDeclaredFields()) {
        boolean isStatic = Modifier.isStatic(field.getModifiers());
        if (isStatic != (holder == null) || field.isSynthetic()) continue;
        field.setAccessible(true);
        String name = prefix + field.getName();
        if (Modifier.isFinal(field.getModifiers())) follow(name, field.get(holder));
        else add("field", name, () -> field.get(holder), old -> field.set(holder, old));
      }
    } catch (Exception | LinkageError unreadable) {
      // Such as a field whose type is an absent optional dependency.
    }
  }

  private <T> void add(String kind, String name, Cell.Reader<T> reader, Cell.Writer<T> writer) {
    Cell cell = new Cell(kind, name, reader, writer);
    cells.add(cell);
    if (!(cell.was instanceof Contents)) follow(name, cell.was);
    else {
      Object[] items = ((Contents) cell.was).items;
      for (int i = 0; i < items.length; i++) {
        Object key = !kind.equals("map") ? i : Cell.isValue(items[i & ~1]) ? items[i & ~1] : "…";
        follow(name + "[" + key + "]", items[i]);
      }
    }
  }

  private void follow(String name, Object value) {
    boolean isLeaf = value == null || Cell.isValue(value) || value instanceof ClassLoader;
    if (!isLeaf && name.length() < 300 && seen.add(value)) waiting.add(() -> visit(name, value));
  }

  private void visit(String name, Object value) {
    Class<?> type = value.getClass();
    for (; type.getClassLoader() != null && !type.isArray(); type = type.getSuperclass()) {
      fields(name + ".", type, value);
    }
    if (type == Object.class || type.getSimpleName().startsWith("Abstract")) return;
    if (type.isArray()) array(name, value);
    else if (value instanceof Map && value != System.getProperties()) map(name, (Map) value);
    else if (value instanceof Collection) {
      Collection items = (Collection) value;
      add("collection", name, () -> new Contents(items.toArray()), old -> {
        items.clear();
        items.addAll(Arrays.asList(old.items));
      });
    } else if (value instanceof StringBuilder) {
      StringBuilder text = (StringBuilder) value;
      add("text", name, text::toString, old -> text.replace(0, text.length(), old));
    } else if (value instanceof AtomicInteger) {
      add("box", name, ((AtomicInteger) value)::get, ((AtomicInteger) value)::set);
    } else if (value instanceof AtomicLong) {
      add("box", name, ((AtomicLong) value)::get, ((AtomicLong) value)::set);
    } else if (value instanceof AtomicBoolean) {
      add("box", name, ((AtomicBoolean) value)::get, ((AtomicBoolean) value)::set);
    } else if (value instanceof AtomicReference) {
      add("box", name, ((AtomicReference) value)::get, ((AtomicReference) value)::set);
    } else if (value instanceof ThreadLocal) {
      add("local", name, ((ThreadLocal) value)::get, ((ThreadLocal) value)::set);
    } else if (value instanceof Logger) {
      add("field", name + ".level", ((Logger) value)::getLevel, ((Logger) value)::setLevel);
    } else if (value instanceof Reference) follow(name, ((Reference) value).get());
  }

  private void map(String name, Map<Object, Object> map) {
    add("map", name, () -> {
      List<Object> flat = new ArrayList<>();
      map.forEach((key, item) -> Collections.addAll(flat, key, item));
      return new Contents(flat.toArray());
    }, old -> {
      map.clear();
      for (int i = 0; i < old.items.length; i += 2) map.put(old.items[i], old.items[i + 1]);
    });
  }

  private void array(String name, Object array) {
    int length = Array.getLength(array);
    if (length > 20_000) return;
    add("array", name, () -> {
      Object[] items = new Object[length];
      Arrays.setAll(items, i -> Array.get(array, i));
      return new Contents(items);
    }, old -> {
      for (int i = 0; i < length; i++) Array.set(array, i, old.items[i]);
    });
  }
}
