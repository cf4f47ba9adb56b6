# Any Debian or Ubuntu image with Python 3.11 or later and its venv module.
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
# git and ssh fetch repositories, Tesseract lets the gate read screenshots, and curl probes health.
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        ca-certificates curl git openssh-client passwd tesseract-ocr tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/flakeproof flakeproof \
    && install -d -m 700 -o flakeproof -g flakeproof /var/lib/flakeproof

# The dependencies first, so that a change to the code does not install them again.
COPY pyproject.toml constraints.txt /usr/src/flakeproof/
RUN cd /usr/src/flakeproof && python3 -m venv /opt/flakeproof \
    && python3 -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb")); print(*p["project"]["dependencies"], *p["build-system"]["requires"], sep="\n")' > requirements.txt \
    && /opt/flakeproof/bin/pip install --quiet --no-cache-dir -c constraints.txt -r requirements.txt
COPY . /usr/src/flakeproof/
RUN /opt/flakeproof/bin/pip install --quiet --no-cache-dir --no-index --no-build-isolation /usr/src/flakeproof

ENV PATH=/opt/flakeproof/bin:$PATH FLAKEPROOF_DATA_DIR=/var/lib/flakeproof/data
USER 10001:10001
WORKDIR /var/lib/flakeproof
# tini reaps what git leaves behind.
ENTRYPOINT ["tini", "--", "flakeproof"]
CMD ["--help"]
