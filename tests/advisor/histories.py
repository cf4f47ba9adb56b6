"""Short histories for the advisor."""

from flakeproof_advisor.history import History, part_of
from flakeproof_shared.identity import id_of_test

POSTGRES = (
    'psycopg2.OperationalError: connection to server at "db" (10.1.2.3), port 5432 failed: '
    "Connection refused"
)


def history_of(builder, names=()):
    known = [*names, *(f.name for part in builder.parts for f in part.failures)]
    return History(map(part_of, builder.parts), {id_of_test(n): n for n in known}, ["main"])
