"""The settings that are secrets. Apart from the rest, which are slow to import."""

WRITE_CREDENTIALS = ("github_token", "jira_token", "slack_token", "webhook_secret")
"""Only the dispatcher gets these."""

SECRETS = {
    name: f"FLAKEPROOF_{name.upper()}"
    for name in ("token", "nats_url", "database_url", "placeholder_key", *WRITE_CREDENTIALS)
}
"""Each with the variable that it comes from."""
