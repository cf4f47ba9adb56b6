import { defineConfig, devices } from '@playwright/test';

const port = 4173;

export default defineConfig({
  testDir: './e2e',
  retries: 2,
  timeout: 120_000,
  expect: { timeout: 10_000 },
  webServer: { command: `node server.js ${port}`, port },
  use: { baseURL: `http://127.0.0.1:${port}` },
  projects: [
    { name: 'firefox', use: devices['Desktop Firefox'] },
    { name: 'chromium', use: { ...devices['Desktop Chrome'], viewport: { width: 400, height: 200 } } },
  ],
});
