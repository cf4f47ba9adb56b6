"""What `heal`, `diagnose`, `verify` and `scan --heal` have in common."""
