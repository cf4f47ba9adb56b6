"""Heals the JUnit tests of Maven projects."""
