# Every target sets up its own virtual environment. Needs Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test lint demo bench

# Each worker starts one control plane. Pass options on with PYTEST_ARGS='-k election'.
test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(PYTEST_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy shuffler maintainer $(wildcard benchmarks)
	$(BIN)/lint-imports --no-logo

# Pass options on with DEMO_ARGS='--keep'.
demo: $(VENV)/.demo
	$(BIN)/shuffler demo $(DEMO_ARGS)

# Needs Linux and a quiet machine. Pass options on with BENCH_ARGS='--nodes 300 --runs 1'.
bench: $(VENV)/.demo
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo,dev]'
	@touch $@ $(VENV)/.demo
