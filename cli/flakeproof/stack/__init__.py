"""NATS and every service on one machine, as `up` and `demo` run them."""

SERVICES = ("api", "ingest", "scorer", "classifier", "healer", "pii_gate", "dispatcher", "advisor")
API_PORT = 8470
