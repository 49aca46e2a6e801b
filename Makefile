PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: run demo test test-slow lint install

run: $(INSTALLED)
	$(BIN)/citriage serve

demo: $(INSTALLED)
	$(BIN)/citriage demo

# Many tests wait on real processes, so two cores keep three of them busy.
test: $(INSTALLED)
	$(BIN)/pytest -n 3 --dist worksteal

# Needs root, micromamba, mmdebstrap and PostgreSQL. It runs the whole suite twice.
test-slow: $(INSTALLED)
	.ci/programs
	.ci/postgres $(BIN)/pytest -m slow
	.ci/check-bounds oldest
	.ci/check-bounds newest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

$(INSTALLED): pyproject.toml uv.lock | $(BIN)/uv
	$(BIN)/uv sync --quiet --frozen --inexact --compile-bytecode --python $(BIN)/python
	touch $@
