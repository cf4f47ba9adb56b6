"""Repairs for every ecosystem: the Debian package that has a missing tool, header or library."""

import re
from collections.abc import Iterator
from dataclasses import replace

from flakeproof_healer.environment.recipe import COMPILERS, Choices, Repair

_LIBRARIES = {
    r"python": "python3-dev",
    r"zlib|z$": "zlib1g-dev",
    r"openssl|ssl|crypto": "libssl-dev",
    r"ffi": "libffi-dev",
    r"pq|pg_config|postgres": "libpq-dev",
    r"mysql|mariadb": "default-libmysqlclient-dev",
    r"sqlite": "libsqlite3-dev",
    r"xml": "libxml2-dev",
    r"xslt": "libxslt1-dev",
    r"yaml": "libyaml-dev",
    r"jpeg": "libjpeg-dev",
    r"png": "libpng-dev",
    r"freetype|ft2build": "libfreetype-dev",
    r"curl": "libcurl4-openssl-dev",
    r"bz": "libbz2-dev",
    r"lzma": "liblzma-dev",
    r"zstd": "libzstd-dev",
    r"gmp": "libgmp-dev",
    r"n?curses": "libncurses-dev",
    r"readline": "libreadline-dev",
    r"expat": "libexpat1-dev",
    r"pcre2": "libpcre2-dev",
    r"event": "libevent-dev",
    r"uv$": "libuv1-dev",
    r"uuid": "uuid-dev",
    r"l(dap|ber)": "libldap2-dev",
    r"sasl": "libsasl2-dev",
    r"krb5|gssapi": "libkrb5-dev",
    r"boost": "libboost-all-dev",
    r"g(test|mock)": "libgmock-dev",
    r"catch2": "catch2",
    r"cmocka": "libcmocka-dev",
    r"check$": "check",
    r"eigen": "libeigen3-dev",
    r"(open)?blas|lapack": "libopenblas-dev",
    r"hdf5": "libhdf5-dev",
    r"geos": "libgeos-dev",
    r"gdal": "libgdal-dev",
    r"cairo": "libcairo2-dev",
    r"g(lib|thread|object)": "libglib2.0-dev",
    r"gl$": "libgl-dev",
    r"x11": "libx11-dev",
    r"dbus": "libdbus-1-dev",
    r"udev": "libudev-dev",
    r"usb": "libusb-1.0-0-dev",
    r"alsa|asound": "libasound2-dev",
    r"sndfile": "libsndfile1-dev",
    r"magic": "libmagic-dev",
    r"tk|_tkinter": "python3-tk",
}
_SAME_NAME = (
    "cmake autoconf automake libtool bison flex m4 perl curl wget unzip zip patch file gfortran"
    " swig gettext gperf ffmpeg pandoc cargo clang nasm ruby jq bc rsync xxd sqlite3 openssl"
)
_TOOLS = {
    **{name: (name,) for name in _SAME_NAME.split()},
    **dict.fromkeys(["cc", "gcc", "g++", "c++", "make", "pkg-config"], COMPILERS),
    **{"ninja": ("ninja-build",), "dot": ("graphviz",), "protoc": ("protobuf-compiler",)},
    **{"ps": ("procps",), "ssh": ("openssh-client",), "gpg": ("gnupg",), "xz": ("xz-utils",)},
    **{"java": ("default-jre-headless",), "node": ("nodejs",), "python": ("python-is-python3",)},
    **{"tesseract": ("tesseract-ocr",), "makeinfo": ("texinfo",), "autopoint": ("autopoint",)},
}
_DATA = {
    r"unsupported locale setting": "locales-all",
    r"ZoneInfoNotFoundError|unknown time zone": "tzdata",
    r"protocol not found|service/proto not found": "netbase",
}
_WORD = r"([\w+.-]{1,60})"
_MISSING_TOOL = re.compile(
    rf"(?<![\w+.-]){_WORD}: (?:command not found|not found|No such file or directory)"
    rf"|No such file or directory: '{_WORD}'|(?:command|execute) '{_WORD}'(?: failed)?: No such"
    rf"|not found: {_WORD}|exec: \"{_WORD}\": executable file not found|spawn {_WORD} ENOENT"
    rf"|linker `{_WORD}` not found|Cannot run program \"{_WORD}\""
)
_MISSING_LIBRARY = re.compile(
    rf"fatal error: {_WORD}[\w/.+-]*: No such file|lib{_WORD}\.so[\d.]*: cannot open shared"
    rf"|cannot find -l{_WORD}|Could NOT find {_WORD}|configuration file provided by \"{_WORD}\""
    rf"|[Pp]ackage '?{_WORD}'?,? (?:was not|required by '\S+', not|not) found"
    rf"|(pg_config|mysql_config|gdal-config|xslt-config|krb5-config)\b.{{0,20}} not found"
    rf"|failed to find lib{_WORD}|No module named '(_?tkinter)'|make sure the {_WORD} and libxslt"
)


def repairs(choices: Choices, output: str) -> Iterator[Repair]:
    unknown = re.findall(r"Unable to locate package (\S+)|Package '(\S+)' has no install", output)
    if absent := set(map("".join, unknown)) & set(choices.system):
        rest = tuple(name for name in choices.system if name not in absent)
        yield f"do without {', '.join(sorted(absent))}", replace(choices, system=rest)
    packages: set[str] = set()
    for tool in map("".join, _MISSING_TOOL.findall(output)):
        packages.update(_TOOLS.get(re.sub(r"^\w+-linux-gnu-", "", tool), ()))
    for library in set(map("".join, _MISSING_LIBRARY.findall(output))):
        name = library.lower().removeprefix("lib").removesuffix(".h")
        packages.update(found for sign, found in _LIBRARIES.items() if re.match(sign, name))
    if re.search(
        r"No CMAKE_\w+_COMPILER could be found|Unknown compiler\(s\)|'(gcc|g\+\+)' failed", output
    ):
        packages.update(COMPILERS)
    packages.update(name for sign, name in _DATA.items() if re.search(sign, output))
    if new := sorted(packages - set(choices.system)):
        yield f"install Debian's {', '.join(new)}", choices.plus("system", *new)
