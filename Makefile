PYTHON ?= python3
HOSTS ?=
WORKERS ?= 6
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: run test lint tools bench chart

run: .venv/.product
	$(BIN)/delaycast run --web $(HOSTS)

test: lint tools
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.page.lint
	$(BIN)/python -m tests.fetch_tools shellcheck && PATH=".tools/bin:$$PATH" shellcheck systemd/install.sh deploy/entrypoint.sh

tools: $(BIN)/pip
	$(BIN)/python -m tests.fetch_tools test
	$(BIN)/python -m tests.rig.debian

bench: .venv/.speed-peers
	$(BIN)/python -m tests.fetch_tools bench
	$(BIN)/python -m benchmarks $(if $(SERIES),--series $(SERIES))

chart: .venv/.dev .tools/kubernetes/bin/helm
	$(BIN)/python -m tests.fetch_tools openssl
	$(BIN)/pytest tests/helm/check_chart.py

.tools/kubernetes/bin/helm:
	@command -v micromamba >/dev/null || { echo "make chart needs micromamba, to get Helm and Kubernetes" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/kubernetes --override-channels --channel conda-forge \
		kubernetes-helm kubernetes-server kubernetes-client etcd

# The target is pip, not python: a venv that failed for want of ensurepip already has a python.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "delaycast needs Python 3.11 or later. Name one like this: make PYTHON=python3.11" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip, venv' 2>/dev/null || \
		{ echo "Python's venv module is missing. Fix: sudo apt-get install python3-venv" >&2; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/pip
	$(PIP) --editable .
	@$(BIN)/python -m compileall -q delaycast
	@touch $@

# Dependency groups need pip 25.1.
.venv/.dev .venv/.speed-peers: .venv/.%: pyproject.toml | $(BIN)/pip
	$(PIP) 'pip>=25.1'
	$(PIP) --editable '.[plot]' --group $*
	@$(BIN)/python -m compileall -q delaycast
	@touch $@ .venv/.product
