import { test, expect } from '@playwright/test';

test('counts the items', async ({ page }) => {
  await page.goto('/cart');
  await page.getByTestId('load').click();
  await page.waitForTimeout(1000);
  expect(await page.locator('#count').textContent()).toBe('3 items');

  await page.reload();
  await page.getByTestId('load').click();
  await page.waitForTimeout(1000);
  const total = await page.textContent('#total');
  expect(total).toContain('12');
});
