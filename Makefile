PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.installed
	$(BIN)/tmaflow demo

# Tests start many processes. Where Python is told to keep no bytecode, each would compile it anew.
test: .venv/.dev-installed
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.dev-installed .venv-peers/.installed
	$(BIN)/python benchmarks/run.py $(CASES)

.venv-peers/.installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@

# Only what tmaflow runs on: the tools of development are not needed for the demo.
# Python compiles the few modules that are used as it meets them, where pip would compile all.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
