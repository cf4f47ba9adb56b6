import { test, expect } from '@playwright/test';

test('shows the banner', async ({ page }) => {
  await page.goto('/banner');
  await expect(page).toHaveScreenshot('banner.png');
});

test('offers a coupon', async ({ page }) => {
  await page.goto('/offers');
  await expect(page.locator('#coupon')).toBeVisible({ timeout: 1000 });
});

test('cancels an order', async ({ page }) => {
  await page.goto('/checkout');
  await page.locator('#btn-0a0a').click({ timeout: 1000 });
});
