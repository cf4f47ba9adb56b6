package shop;

public class Prices {
    private static String currency = "USD";

    public static String getCurrency() {
        return currency;
    }

    public static void setCurrency(String code) {
        currency = code;
    }

    public static String label(int amount) {
        return amount + " " + currency;
    }

    public static String region() {
        return System.getProperty("shop.name") + "/" + System.getProperty("shop.region");
    }
}
