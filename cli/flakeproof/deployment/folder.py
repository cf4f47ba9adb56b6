"""The folder of secrets that deploy/compose.yaml and deploy/kustomization.yaml read.

Only its owner can enter it. Each subfolder is mounted into the containers that need it, which run
as other users, so the files in those are readable.
"""

import json
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from flakeproof.deployment import certificates
from flakeproof.deployment.certificates import Pair
from flakeproof.deployment.roles import ROLES, roles_sql
from flakeproof.stack import API_PORT
from flakeproof.stack.nats_users import CI, OPS, USERS, accounts
from flakeproof_shared.errors import BadInput
from flakeproof_shared.private_files import private_folder, read_private, write_private

CA = "/etc/flakeproof/ca/ca.crt"
_KEPT = "kept.json"
_LOCAL = ("localhost", "127.0.0.1")
_PEERS = tuple(f"nats-{number}.nats-peers" for number in range(3))
_OWN_KEYS = {
    "model": "For the classifier and the healer.\n# ANTHROPIC_API_KEY=",
    "healer": "For the healer: repositories' credentials, and DOCKER_HOST.",
    "dispatcher": "For the dispatcher.\n# FLAKEPROOF_GITHUB_TOKEN=",
}


def write_secrets(folder: Path, hosts: Sequence[str]) -> None:
    """Passwords and the authority stay from an earlier run. Certificates are issued anew."""
    kept = _keep(folder, hosts)
    hosts = [*kept["hosts"], *_LOCAL]
    for name in USERS:
        _write_variables(folder / f"{name}.env", _variables(name, kept, hosts[0]))
    grafana = {"ADMIN_PASSWORD": kept["grafana"], "SECRET_KEY": kept["grafana_key"]}
    _write_variables(folder / "grafana.env", {f"GF_SECURITY_{k}": v for k, v in grafana.items()})
    for name, comment in _OWN_KEYS.items():
        if not (path := folder / f"own-{name}.env").exists():
            write_private(path, f"# Yours to edit. {comment}\n")

    nats_accounts = accounts({user: kept[f"nats_{user}"] for user in USERS})
    _share(folder / "nats/accounts.conf", f"accounts: {json.dumps(nats_accounts, indent=2)}\n")
    _share(folder / "postgres/roles.sql", roles_sql({r: kept[f"postgres_{r}"] for r in ROLES}))
    authority = Pair(*kept["authority"])
    _share(folder / "ca/ca.crt", authority.certificate)
    for server, names in {"nats": (*_PEERS, *hosts), "postgres": _LOCAL, "api": hosts}.items():
        path = folder / server / "tls.crt"
        if not path.exists() or certificates.is_generated(path.read_bytes()):
            pair = certificates.issue(authority, [server, *names], is_peer=server == "nats")
            _share(path, pair.certificate)
            _share(path.with_suffix(".key"), pair.key)


def _keep(folder: Path, hosts: Sequence[str]) -> dict[str, Any]:
    path = private_folder(folder) / _KEPT
    if not path.exists() and any(folder.iterdir()):
        raise BadInput(f"{folder} holds other files; name an empty folder")
    folder.chmod(0o700)
    names = ["placeholder_key", "grafana", "grafana_key"]
    names += [f"nats_{user}" for user in USERS] + [f"postgres_{role}" for role in ROLES]
    kept: dict[str, Any] = {name: f"fp{secrets.token_hex(24)}" for name in names}
    kept["authority"] = list(vars(certificates.new_authority()).values())
    kept |= read_private(path) if path.exists() else {}
    kept["hosts"] = list(hosts) or kept.get("hosts", [])
    write_private(path, json.dumps(kept, indent=2))
    return kept


def _variables(name: str, kept: Mapping[str, Any], host: str) -> dict[str, str]:
    is_outside = name in (CI, OPS)
    address = f"{host if is_outside else 'nats'}:4222"
    variables = {"NATS_URL": f"tls://{name}:{kept[f'nats_{name}']}@{address}"}
    if not is_outside:
        variables["TLS_CA"] = CA
    if name in ROLES:
        variables["DATABASE_URL"] = (
            f"postgresql://flakeproof_{name}:{kept[f'postgres_{name}']}@postgres/flakeproof"
            f"?sslmode=verify-full&sslrootcert={CA}"
        )
    if name == "pii_gate":
        variables["PLACEHOLDER_KEY"] = kept["placeholder_key"]
    if name == "api":
        variables["URL"] = f"https://{host}:{API_PORT}"
        variables["TLS_CERTIFICATE"] = "/etc/flakeproof/secrets/tls.crt"
        variables["TLS_KEY"] = "/etc/flakeproof/secrets/tls.key"
    return {f"FLAKEPROOF_{setting}": value for setting, value in variables.items()}


def _write_variables(path: Path, variables: Mapping[str, str]) -> None:
    write_private(path, "".join(f"{name}={value}\n" for name, value in variables.items()))


def _share(path: Path, text: str) -> None:
    private_folder(path.parent).chmod(0o755)
    write_private(path, text)
    path.chmod(0o644)
