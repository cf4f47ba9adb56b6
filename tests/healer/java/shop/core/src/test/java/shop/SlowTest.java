package shop;

public class SlowTest extends junit.framework.TestCase {
    public void testEndsTheJvm() {
        System.exit(3);
    }
}
