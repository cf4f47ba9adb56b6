"""A private authority, and the servers' certificates."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Self, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

LIFE = timedelta(days=825)
"""The most that Apple's systems accept of a server's certificate."""
_AUTHORITY_LIFE = timedelta(days=20 * 365)
_NAME = x509.Name.from_rfc4514_string("CN=flakeproof authority")
_SIGNS_ONLY = x509.KeyUsage(*[False] * 5, True, True, False, False)  # type: ignore[call-arg]


@dataclass(frozen=True)
class Pair:
    """In PEM."""

    certificate: str
    key: str

    @classmethod
    def of(cls, certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> Self:
        pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
        return cls(certificate.public_bytes(pem).decode(), private.decode())


def new_authority() -> Pair:
    key = ec.generate_private_key(ec.SECP256R1())
    draft = (
        _draft(_NAME, key, _AUTHORITY_LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(_SIGNS_ONLY, critical=True)
    )
    return Pair.of(draft.sign(key, hashes.SHA256()), key)


def issue(authority: Pair, hosts: Sequence[str], is_peer: bool = False) -> Pair:
    """Only a peer's certificate also works as a client's, which lets it join a NATS cluster."""
    signer = cast(
        ec.EllipticCurvePrivateKey, serialization.load_pem_private_key(authority.key.encode(), None)
    )
    key = ec.generate_private_key(ec.SECP256R1())
    uses = [ExtendedKeyUsageOID.SERVER_AUTH] + [ExtendedKeyUsageOID.CLIENT_AUTH] * is_peer
    draft = _draft(x509.Name.from_rfc4514_string(f"CN={hosts[0]}"), key, LIFE)
    for extension in (
        x509.SubjectAlternativeName(map(_general_name, hosts)),
        x509.ExtendedKeyUsage(uses),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ):
        draft = draft.add_extension(extension, critical=False)
    return Pair.of(draft.sign(signer, hashes.SHA256()), key)


def is_generated(certificate: bytes) -> bool:
    with suppress(ValueError):
        return x509.load_pem_x509_certificate(certificate).issuer == _NAME
    return False


def _draft(
    name: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta
) -> x509.CertificateBuilder:
    start, public = datetime.now(UTC) - timedelta(days=1), key.public_key()  # Clocks differ.
    draft = x509.CertificateBuilder(
        _NAME, name, public, x509.random_serial_number(), start, start + life
    )
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)


def _general_name(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(host))
    return x509.DNSName(host)
