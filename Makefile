PYTHON ?= python3
BIN := .venv/bin
DEMO := src/betahat/datasets/Carseats.csv "Sales ~ Price + Advertising + ShelveLoc"

.PHONY: demo test lint docs bench

demo: .venv/installed
	$(BIN)/betahat fit $(DEMO)
	$(BIN)/betahat report $(DEMO) -o report.html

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
	$(BIN)/python -m compileall -q src
	touch $@

.venv/test .venv/dev: .venv/%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[$*]"
	$(BIN)/python -m compileall -q src
	touch $@ .venv/installed
