# Every target sets up its own virtual environment. Needs Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test lint demo

# Each worker starts one control plane. Pass options on with PYTEST_ARGS='-k election'.
test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(PYTEST_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy shuffler maintainer $(wildcard benchmarks)
	$(BIN)/lint-imports

# Pass options on with DEMO_ARGS='--keep'.
demo: $(VENV)/.demo
	$(BIN)/shuffler demo $(DEMO_ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo,dev]'
	@touch $@ $(VENV)/.demo
