package shop;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;

public class Stock {
    private static final Stock SHARED = new Stock();
    private final List<String> items = new ArrayList<>();

    public static Stock shared() {
        return SHARED;
    }

    public int add(String item) {
        items.add(item);
        return items.size();
    }

    public void clear() {
        items.clear();
    }

    public List<String> kinds() {
        return new ArrayList<>(new HashSet<>(items));
    }
}
