PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

# Carseats is a small table of store sales that ships with betahat.
demo: .venv/installed
	$(BIN)/betahat fit src/betahat/datasets/Carseats.csv "Sales ~ Price + Advertising + ShelveLoc + Age"

test: .venv/test
	$(BIN)/python -m pytest -q $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict

bench: .venv/test
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/test .venv/dev: .venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	touch $@ .venv/installed
