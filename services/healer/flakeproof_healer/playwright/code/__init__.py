"""Reads the JavaScript and TypeScript of tests."""
