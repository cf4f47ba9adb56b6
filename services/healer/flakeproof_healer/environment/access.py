"""How a build reaches its packages: mirrors and certificates, in each tool's own terms."""

import hashlib
import re
import ssl
import struct
from dataclasses import dataclass, field
from pathlib import Path

from requests.utils import DEFAULT_CA_BUNDLE_PATH

from flakeproof_healer.environment.recipe import HOME
from flakeproof_shared.errors import BadInput
from flakeproof_shared.settings.building import BuildSettings

_BUNDLE, _JAVA_BUNDLE = "/etc/flakeproof/ca.pem", "/etc/flakeproof/ca.jks"
_BUNDLE_VARIABLES = (
    "SSL_CERT_FILE PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS"
    " CARGO_HTTP_CAINFO"
)
_MIRROR_VARIABLES = {
    "conda": "CONDA_FORGE",
    "pypi": "PIP_INDEX_URL UV_DEFAULT_INDEX",
    "npm": "npm_config_registry YARN_REGISTRY YARN_NPM_REGISTRY_SERVER",
    "go": "GOPROXY",
    "playwright": "PLAYWRIGHT_DOWNLOAD_HOST",
}
_MAVEN = (
    "<settings><mirrors><mirror><id>central</id><mirrorOf>central</mirrorOf><url>{}</url>"
    "</mirror></mirrors></settings>\n"
)
_GRADLE = """\
def redirect = {{ repositories -> repositories.withType(MavenArtifactRepository).all {{
    if (it.name == "MavenRepo") it.url = "{}"
}} }}
settingsEvaluated {{
    if (it.hasProperty("dependencyResolutionManagement"))
        redirect(it.dependencyResolutionManagement.repositories)
}}
allprojects {{ redirect(buildscript.repositories); redirect(repositories) }}
"""
_CARGO = '[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+{}/"\n'


@dataclass
class Access:
    variables: dict[str, str] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """By their paths in the image."""
    commands: list[str] = field(default_factory=list)


def access_from(settings: BuildSettings) -> Access:
    access, mirrors = Access(), settings.mirrors
    for name, variables in _MIRROR_VARIABLES.items():
        if address := getattr(mirrors, name):
            access.variables |= dict.fromkeys(variables.split(), address)
    if mirrors.maven:
        access.files[f"{HOME}/.m2/settings.xml"] = _MAVEN.format(mirrors.maven).encode()
        access.files[f"{HOME}/.gradle/init.gradle"] = _GRADLE.format(mirrors.maven).encode()
    if mirrors.crates:
        cargo = _CARGO.format(mirrors.crates.rstrip("/"))
        access.files[f"{HOME}/.cargo/config.toml"] = cargo.encode()
    if mirrors.debian:
        edit = f"s#https?://[^/ ]+/debian(-security)?\\b#{mirrors.debian.rstrip('/')}\\1#"
        access.commands.append(
            f"find /etc/apt -path '*sources.list*' -type f -exec sed -Ei '{edit}' {{}} +"
        )
    if settings.ca_bundle:
        # The usual authorities stay trusted, as a proxy may let some hosts through.
        pems = [*_certificates(settings.ca_bundle), *_certificates(Path(DEFAULT_CA_BUNDLE_PATH))]
        pems = list(dict.fromkeys(pems))
        access.files[_BUNDLE] = "\n".join([*pems, ""]).encode()
        access.files[_JAVA_BUNDLE] = _java_store(pems)
        apt = f'Acquire::https::CAInfo "{_BUNDLE}";\n'
        access.files["/etc/apt/apt.conf.d/99flakeproof"] = apt.encode()
        access.variables |= dict.fromkeys(_BUNDLE_VARIABLES.split(), _BUNDLE)
        java = f"-Djavax.net.ssl.trustStore={_JAVA_BUNDLE}"
        access.variables |= dict.fromkeys(["MAVEN_OPTS", "GRADLE_OPTS"], java)
    return access


def _certificates(bundle: Path) -> list[str]:
    """Nothing else in the file goes into an image: it may hold a private key too."""
    try:
        text = bundle.read_text(encoding="ascii", errors="replace")
    except OSError as error:
        raise BadInput(f"ca_bundle: {error}") from None
    found = re.findall(r"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----", text)
    if not found:
        raise BadInput(f"ca_bundle: {bundle} holds no PEM certificate")
    return found


def _java_store(pems: list[str]) -> bytes:
    """A JKS file. Java reads no PEM, and keytool takes a JVM's start for each certificate."""
    store = struct.pack(">III", 0xFEEDFEED, 2, len(pems))
    for number, pem in enumerate(pems):
        try:
            der = ssl.PEM_cert_to_DER_cert(pem)
        except ValueError:
            raise BadInput(f"ca_bundle: certificate {number + 1} is damaged") from None
        store += struct.pack(">IH5sQH5sI", 2, 5, b"%05d" % number, 0, 5, b"X.509", len(der)) + der
    salt = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"
    return store + hashlib.sha1(salt + store, usedforsecurity=False).digest()
