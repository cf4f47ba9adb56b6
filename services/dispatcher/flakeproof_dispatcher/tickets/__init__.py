"""Tickets: what one says, and how it is drafted from a failure, a log or rough notes."""
