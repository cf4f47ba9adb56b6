import { test, expect } from '@playwright/test';

test('shows the total', async ({ page }) => {
  await page.goto('/cart');
  await page.getByTestId('load').click();
  await expect(page.locator('#total')).toHaveText('Total: 12', { timeout: 4000 });
});
