"""What every service measures. No label takes its value from a message."""

from prometheus_client import Counter, Gauge, Histogram

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 5, 30, 120, 600, 3600)

MESSAGES = Counter("flakeproof_messages", "Deliveries, by how they ended.", ["service", "outcome"])
HANDLING = Histogram(
    "flakeproof_handling_seconds", "Time spent on a delivery.", ["service"], buckets=_SECONDS
)
LATENCY = Histogram(
    "flakeproof_latency_seconds",
    "Time from a message being stored to its being handled.",
    ["service"],
    buckets=_SECONDS,
)
BACKLOG = Gauge("flakeproof_backlog_messages", "Messages not yet acknowledged.", ["service"])
DEAD_LETTERS = Gauge("flakeproof_dead_letters", "Dead letters held, for all services together.")

OUTCOMES = ("handled", "retried", "dead_lettered", "handed_back", "postponed")
