"""One PostgreSQL role a service, which reaches only that service's schemas, and one for all."""

from collections.abc import Iterator, Mapping
from itertools import permutations

from flakeproof.stack.nats_users import ADMIN

_SERVICES = ("api", "scorer", "classifier", "healer", "dispatcher", "advisor")
ROLES = (*_SERVICES, ADMIN)
_USERS_OF = {
    **{name: (name,) for name in _SERVICES},
    "tokens": ("api",),
    "incidents": ("dispatcher",),
    "spend": ("classifier", "healer"),
}


def roles_sql(passwords: Mapping[str, str]) -> str:
    """For psql, as a superuser in the database. It can be run again, and sets the passwords."""
    return "".join(f"{line}\n" for line in _statements(passwords))


def _statements(passwords: Mapping[str, str]) -> Iterator[str]:
    yield "REVOKE CREATE ON SCHEMA public FROM PUBLIC;"
    for name in ROLES:
        role = f"flakeproof_{name}"
        yield f"SELECT 'CREATE ROLE {role}' WHERE to_regrole('{role}') IS NULL \\gexec"
        yield f"ALTER ROLE {role} LOGIN PASSWORD '{passwords[name]}';"
    for name, users in _USERS_OF.items():
        schema, roles = f"flakeproof_{name}", [f"flakeproof_{user}" for user in (*users, ADMIN)]
        yield f"CREATE SCHEMA IF NOT EXISTS {schema};"
        yield f"GRANT ALL ON SCHEMA {schema} TO {', '.join(roles)};"
        for maker, other in permutations(roles, 2):
            for made in ("TABLES", "SEQUENCES"):
                whose = f"FOR ROLE {maker} IN SCHEMA {schema}"
                yield f"ALTER DEFAULT PRIVILEGES {whose} GRANT ALL ON {made} TO {other};"
