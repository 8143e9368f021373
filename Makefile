PYTHON ?= python$(shell cat .python-version)
SCENARIO ?=
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
LAB := PYTHONPATH=molecule $(BIN)/python -m lab
BENCH := env PYTHONPATH=collections:molecule python tests/bench/run.py
export PATH := $(BIN):$(PATH)
# Keeps root's caches out of a checkout that belongs to someone else.
CACHE := $(HOME)/.cache/accel-k8s
export PYTHONPYCACHEPREFIX := $(CACHE)/bytecode
unexport PYTHONDONTWRITEBYTECODE
export HYPOTHESIS_STORAGE_DIRECTORY := $(CACHE)/hypothesis

.PHONY: help setup lint sanity unit unit-node test test-all demo lab lab-down soak bench docs gpu-pack test-gpu test-dkms

help:  ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

setup: $(VENV)/ready  ## Create .venv with ansible-core and the requirements

$(VENV)/ready: requirements.txt requirements-dev.txt agent/requirements.txt
	@$(PYTHON) --version || { echo "Install $(PYTHON), or give its path: make PYTHON=/path/to/it" >&2; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { apt-get update && apt-get install --yes $(notdir $(PYTHON))-venv; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --requirement requirements-dev.txt
	@touch $@
	@if [ -n "$$SUDO_UID" ]; then chown -R "$$SUDO_UID:$$SUDO_GID" $(VENV); fi

lint: setup  ## Run ruff, the check of the import direction, mypy and ansible-lint
	$(BIN)/ruff check --no-cache .
	$(BIN)/ruff format --no-cache --check .
	$(BIN)/python tests/lint/check_architecture.py
	$(BIN)/mypy --cache-dir=$(CACHE)/mypy
	$(BIN)/ansible-lint </dev/null

sanity: setup  ## Put the built collection through ansible-test sanity, galaxy-importer and the docs lint
	tests/sanity/run $(CACHE)/sanity </dev/null

unit: setup  ## Run the unit tests (no root)
	$(BIN)/pytest tests/unit

unit-node: setup  ## Run the unit tests of node code on Python 3.9 (root)
	PYTHONPATH=molecule $(BIN)/python -m lab.node_python tests/unit

docs: setup  ## Write docs/variables.md and docs/problems.md from the code
	PYTHONPATH=collections $(BIN)/python tests/docs/generate.py

test: setup  ## Run the linters, unit tests and the core scenarios; SCENARIO=name runs all of that one (root)
	$(if $(SCENARIO),,$(MAKE) --jobs=2 --output-sync lint unit unit-node)
	$(LAB) test $(SCENARIO)

test-all: setup  ## Run the linters, unit tests and every scenario with its slow tests (root)
	$(MAKE) --jobs=2 --output-sync lint unit unit-node
	$(LAB) test $(patsubst molecule/%/molecule.yml,%,$(sort $(wildcard molecule/*/molecule.yml)))

demo: setup  ## Start a lab, run site.yml and a pod on each node, and tear down (root)
	$(LAB) run default python -m lab.demo

lab: setup  ## Start a lab unless one is up, and open a shell in it; it stays up (root)
	$(LAB) up $(or $(SCENARIO),default)
	-$(LAB) exec bash

gpu-pack: setup  ## Write dist/, with which tests/gpu/run needs no network (root)
	PYTHONPATH=collections:molecule $(BIN)/python -m lab.real_gpu.pack

test-gpu: gpu-pack  ## Run CUDA and PyTorch in pods on this machine's NVIDIA GPU, changing none of its settings (root)
	$(PYTHON) -m venv $(CACHE)/pytorch
	$(CACHE)/pytorch/bin/pip install --quiet torch numpy pytest PyYAML
	PYTHON=$(CACHE)/pytorch/bin/python tests/gpu/run

test-dkms: setup  ## Install Debian's real NVIDIA packages on a lab node, and build the module (root)
	$(LAB) run dkms pytest molecule/dkms/tests

soak: setup  ## Run 1000 sequences of the agent's state machine, then its scenario with 100 restarts and 10 reboots (root)
	SOAK_EXAMPLES=1000 $(BIN)/pytest tests/unit/agent/test_state_machine.py
	SOAK_RESTARTS=100 SOAK_REBOOTS=10 PYTEST_ADDOPTS=-rP $(LAB) test agent

bench: setup  ## Measure the agent, the modules and the playbooks, and write bench.json (root)
	rm -f bench.json
	$(LAB) run bench $(BENCH) scan agent labels status quiet
	$(LAB) run bench_fleet $(BENCH) fleet
	$(LAB) run bench_fleet $(BENCH) stock_playbook

lab-down: setup  ## End that lab (root)
	$(LAB) down
