package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Nested;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LabelTest {
  @Nested
  class ByDefault {
    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void labelsInDollars(int amount) {
      assertEquals(amount + " USD", Prices.label(amount));
    }
  }
}
