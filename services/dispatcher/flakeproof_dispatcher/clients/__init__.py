"""GitHub, Jira, Slack and webhooks, each as far as flakeproof uses it."""
