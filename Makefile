# Every target sets up its own virtual environment. Needs Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests start Python hundreds of times. Each module is compiled on its first import, and never again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test lint demo bench manifests

# Each worker starts one control plane, and often waits for it. Pass options on with PYTEST_ARGS='-k election'.
test: lint
	$(BIN)/pytest --numprocesses 5 --dist loadfile --no-loadscope-reorder $(PYTEST_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy shuffler maintainer testbed comparison benchmarks examples/rack-aware/rack_aware.py examples/webhook examples/pod-scheduler examples/embedding
	$(BIN)/lint-imports --no-logo

# Pass options on with DEMO_ARGS='--keep'.
demo: $(VENV)/.demo
	$(BIN)/shuffler demo $(DEMO_ARGS)

# Needs Linux and a quiet machine. Pass options on with BENCH_ARGS='small --nodes 2000 --runs 1'.
bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(BENCH_ARGS)

# The pip that comes with Python 3.11 takes twice as long to install the rest.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --upgrade pip

$(VENV)/.demo: pyproject.toml constraints.txt shuffler/version.py | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[demo]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt shuffler/version.py | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[demo,dev]'
	@touch $@ $(VENV)/.demo

# The kustomize base is the chart, rendered with its default values. The components are the chart's router.
manifests: $(VENV)/.demo
	cp crds/*.yaml manifests/chart/charts/crds/crds/*/
	helm=$$($(BIN)/python -c 'from testbed.conda import conda_program as p; print(p("kubernetes-helm", "helm"))') && \
	render() { echo '# Written by `make manifests`. Edit manifests/chart instead.' && \
		"$$helm" template --namespace=default manifests/chart "$$@"; } && \
	render > manifests/base/node-shuffler.yaml && \
	render --show-only='templates/router/*' --set='router.groups={shards,default-scheduler}' \
		> manifests/components/router/router.yaml && \
	render --show-only=templates/router/cert-manager.yaml --set=router.enabled=true,router.certManager.enabled=true \
		> manifests/components/cert-manager/cert-manager.yaml

# Seeds by the thousand in the simulation, and by the dozen under real schedulers. Each failure prints its replay.
.PHONY: soak soak-simulation soak-mixes
soak: soak-simulation soak-mixes

# On every core. Pass options on with SOAK_ARGS='--seeds 500' or '--scenario binder --replay 7'.
soak-simulation: $(VENV)/.dev
	$(BIN)/python -m tests.simulation $(SOAK_ARGS)

# Pass options on with MIXES_ARGS='--seeds 200'.
soak-mixes: $(VENV)/.dev
	$(BIN)/python -m comparison mixes $(MIXES_ARGS)
