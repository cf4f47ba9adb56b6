"""The model that takes over when no recipe has fixed a test."""
