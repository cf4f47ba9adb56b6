import { test as base } from '@playwright/test';
import { CheckoutPage } from './pages/checkout';

export const test = base.extend<{ checkout: CheckoutPage }>({
  checkout: async ({ page }, use) => {
    await page.goto('/checkout');
    await use(new CheckoutPage(page));
  },
});
export { expect } from '@playwright/test';
