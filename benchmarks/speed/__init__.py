"""`make bench`: every command, endpoint and stage, against the targets."""
