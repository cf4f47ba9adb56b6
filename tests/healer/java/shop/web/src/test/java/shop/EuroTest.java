package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

class EuroTest {
  @Test
  void labelsInEuros() {
    Prices.setCurrency("EUR");
    assertEquals("3 EUR", Prices.label(3));
  }
}
