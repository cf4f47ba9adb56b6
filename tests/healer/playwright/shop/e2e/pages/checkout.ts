import type { Locator, Page } from '@playwright/test';

export class CheckoutPage {
  readonly submit: Locator;
  readonly result: Locator;

  constructor(page: Page) {
    this.submit = page.locator('#btn-1f9c');
    this.result = page.locator('#result');
  }

  async placeOrder() {
    await this.submit.click({ timeout: 3000 });
  }
}
