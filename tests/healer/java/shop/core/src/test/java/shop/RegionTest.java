package shop;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import org.junit.Test;

public class RegionTest {
    @Test
    public void chooses() {
        String region = "north";
        System.setProperty("shop.region", region);
        assertTrue(Prices.region().endsWith(region));
    }

    @Test
    public void namesTheRegion() {
        assertEquals("corner/north", Prices.region());
    }
}
