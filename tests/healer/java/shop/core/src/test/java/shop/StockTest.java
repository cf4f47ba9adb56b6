package shop;

import static org.junit.Assert.assertEquals;

import java.util.Arrays;
import org.junit.Test;

public class StockTest {
    @Test
    public void countsTheFirstItem() {
        assertEquals(1, Stock.shared().add("tea"));
    }

    @Test
    public void listsEachKindOnce() {
        Stock stock = new Stock();
        for (String item : Arrays.asList("a", "b", "c", "d", "a")) {
            stock.add(item);
        }
        assertEquals(Arrays.asList("a", "b", "c", "d"), stock.kinds());
    }
}
