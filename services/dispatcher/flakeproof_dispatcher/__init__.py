"""From verdict to action: review, pull requests, tickets and notifications."""
