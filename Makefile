PYTHON ?= $(firstword $(foreach name,python3.11 python3,$(shell $(name) -c "print('$(name)')" 2>/dev/null)))
BIN := .venv/bin

.PHONY: demo test lint format

# Fit the sample data into demo-shop/, and say where the report is.
demo: .venv/.demo
	$(BIN)/basketry demo --out demo-shop

# The two processes would starve each other with OpenMP threads that spin. tests/conftest.py orders the files.
test: .venv/.dev
	OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# Each stamp records that the extra of its name is installed.
.venv/.demo .venv/.dev: .venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/pip:
	$(or $(PYTHON),$(error Python 3.11 or newer is needed: install it, or run make PYTHON=/path/to/python)) -m venv .venv
