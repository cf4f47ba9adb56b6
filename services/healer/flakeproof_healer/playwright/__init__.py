"""Playwright tests: how to run, provoke, explain and edit them."""
