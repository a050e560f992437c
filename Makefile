PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: bench bench-load bench-small demo docs test test-scale lint

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: $(VENV)/.installed
	$(BIN)/agentlake demo

docs: $(VENV)/.installed
	$(BIN)/python -m tests.manual.generate

test: $(VENV)/.installed
	$(BIN)/pytest -n auto -rs

# Spark's client pins libraries that nothing else should be held to, so these tests have an environment of their own.
SCALE := $(VENV)/scale

$(SCALE)/.installed: pyproject.toml
	$(PYTHON) -m venv $(SCALE)
	$(SCALE)/bin/python -m pip install --quiet --editable '.[dev,s3,spark-test]'
	touch $@

$(SCALE)/seaweedfs/bin/weed: | $(SCALE)/.installed
	micromamba create --yes --quiet --prefix $(abspath $(SCALE))/seaweedfs --channel conda-forge seaweedfs

# dbt pins libraries too, and is only run as a command.
$(SCALE)/dbt/bin/dbt: | $(SCALE)/.installed
	$(PYTHON) -m venv $(SCALE)/dbt
	$(SCALE)/dbt/bin/python -m pip install --quiet 'dbt-duckdb>=1.12' 'dbt-core>=1.11,<1.12'

# These judge exports. Harbor needs a newer Python than we do, and its validator needs only pydantic, which the SDKs bring.
$(SCALE)/harbor/bin/harbor: | $(SCALE)/.installed
	micromamba create --yes --quiet --prefix $(abspath $(SCALE))/harbor --channel conda-forge python=3.12 pip
	$(SCALE)/harbor/bin/python -m pip install --quiet 'openai>=3.76' 'anthropic>=2.25' 'pydantic>=2.14'
	$(SCALE)/harbor/bin/python -m pip install --quiet --no-deps 'harbor>=0.26,<0.27'

test-scale: $(SCALE)/.installed $(SCALE)/dbt/bin/dbt $(SCALE)/harbor/bin/harbor $(if $(shell command -v weed),,$(SCALE)/seaweedfs/bin/weed)
	PATH="$$PATH:$(abspath $(SCALE))/seaweedfs/bin:$(abspath $(SCALE))/dbt/bin:$(abspath $(SCALE))/harbor/bin" $(SCALE)/bin/pytest -n 2 -m scale -rs tests/scale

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
