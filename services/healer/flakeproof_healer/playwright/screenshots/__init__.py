"""Failed screenshot assertions: what changed, and a new baseline for a person to judge."""
