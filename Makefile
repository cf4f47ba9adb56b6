PYTHON ?= python3
BIN := .venv/bin
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Debian keeps nats-server in /usr/sbin.
export PATH := $(PATH):/usr/sbin:$(CURDIR)/.venv/tools/bin
# The tests start hundreds of interpreters, which would each compile the same files.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench demo test test-all lint docs setup

demo: setup
	$(BIN)/flakeproof demo

test: CHOICE = -m 'not slow'
test test-all: setup .venv/tools
	$(BIN)/pytest --numprocesses auto --dist loadgroup --no-loadscope-reorder $(CHOICE)

bench: setup .venv/peers
	@$(BIN)/python -m benchmarks.speed --flakeguard .venv/peers/bin/flakeguard $(BENCH)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m flakeproof_shared.messages.asyncapi > docs/asyncapi.json

setup: .venv/installed
	@command -v git >/dev/null || $(call install,git)
	@command -v nats-server >/dev/null || $(call install,nats-server)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo 'flakeproof needs Python 3.11 or later: make PYTHON=/path/to/python3' >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || $(call install,python3-venv)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

# Apart, because its pytest plugin would slow every pytest that the tests start.
.venv/tools: | .venv/installed
	$(PYTHON) -m venv --without-pip $@
	$(BIN)/python -m pip --python $@ install --quiet schemathesis==4.32.5 || { rm -r $@; false; }

.venv/peers: | .venv/installed
	$(PYTHON) -m venv --without-pip $@
	$(BIN)/python -m pip --python $@ install --quiet flakeguard==0.9.0 || { rm -r $@; false; }

define install
{ echo 'Installing $(1)'; \
if command -v apt-get >/dev/null; then \
	$(SUDO) apt-get update -qq; $(SUDO) apt-get install -y -qq --no-install-recommends $(1); \
elif command -v brew >/dev/null; then brew install $(1); \
elif command -v dnf >/dev/null; then $(SUDO) dnf install -y $(1); \
elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm $(1); \
else echo 'No known package manager: install $(1), then run make again' >&2; false; fi; }
endef
