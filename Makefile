PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
INSTALL := $(BIN)/uv pip install --quiet --python .venv --editable
PYTEST := pytest -n 2 --dist loadgroup --no-loadscope-reorder

# Python would otherwise compile the source again in each process.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest bench check format

demo: .venv/.program
	$(BIN)/phytocast demo

test: $(INSTALLED)
	$(BIN)/$(PYTEST)

test-oldest: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct \
		--only-binary :all: --compile-bytecode --editable ".[dev,cnn]"
	.venv/oldest/bin/$(PYTEST)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

# The demo needs no extras, and compiles only the modules that it imports.
.venv/.program: pyproject.toml | $(BIN)/uv
	$(INSTALL) .
	touch $@

$(INSTALLED): pyproject.toml | $(BIN)/uv
	$(INSTALL) ".[dev]" --compile-bytecode
	touch $@ .venv/.program
