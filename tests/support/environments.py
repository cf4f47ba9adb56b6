"""Real environments for tests, built on the test image."""

import os
import threading

from flakeproof_healer.environment.building import build_environment
from flakeproof_shared.settings import Settings


def build_settings(base_image):
    """What lets a build on this machine reach its packages."""
    settings = {
        "base_image": base_image,
        "build_network": os.environ.get("FLAKEPROOF_TEST_BUILD_NETWORK"),
        "ca_bundle": os.environ.get("SSL_CERT_FILE"),
    }
    return {name: value for name, value in settings.items() if value}


def build_variables(base_image):
    """The same for a command or a server."""
    return {f"FLAKEPROOF_{k.upper()}": value for k, value in build_settings(base_image).items()}


def build(project, base_image, settings=(), **options):
    chosen = Settings(**build_settings(base_image) | dict(settings))
    return build_environment(
        project, str(project), chosen, progress=print, stop=threading.Event(), **options
    )


def image_for(project, base_image):
    result = build(project, base_image)
    assert result.image, f"{result.step}: {result.reason}"
    return result.image
