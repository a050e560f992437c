PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: bench bench-load bench-small demo test lint

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(VENV)/.installed
	$(BIN)/agentlake demo

test: $(VENV)/.installed
	$(BIN)/pytest -n auto -rs

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/.bench-installed: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	touch $@

bench: $(VENV)/.bench-installed
	$(BIN)/python -m bench --size 1GB
	$(BIN)/python -m bench --size 10GB
	$(BIN)/python -m bench --size 1GB --report

bench-load: $(VENV)/.installed
	$(BIN)/python -m bench.load

bench-small: $(VENV)/.bench-installed
	$(BIN)/python -m bench --size 20MB --clean all
	$(BIN)/python -m bench --size 20MB --runs 1
