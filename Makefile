PYTHON ?= python3
BIN := .venv/bin

# `make test POSTGRES=15` runs on that major version of the embedded server.
ifdef POSTGRES
export PGOMICS_POSTGRES_VERSION := $(POSTGRES)
endif

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/pgomics demo

test: .venv/installed-dev
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(TOPICS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
