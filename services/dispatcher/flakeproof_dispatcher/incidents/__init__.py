"""A local, redacted, full-text index of past incidents in Jira."""
