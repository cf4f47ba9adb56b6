import { test, expect } from './fixtures';

test.describe('checkout', { tag: '@smoke' }, () => {
  test('places an order (as a guest)', async ({ checkout }) => {
    await checkout.placeOrder();
    await expect(checkout.result).toHaveText('Saved');
  });
});
