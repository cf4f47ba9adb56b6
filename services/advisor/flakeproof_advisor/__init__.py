"""Advice from the same history: what to run first, what got slower, and what is degraded."""
