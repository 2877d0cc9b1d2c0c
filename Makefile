PYTHON ?= python3
VENV ?= .venv
# The release of PyTorch that the tests are run with.
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

# The tests start many processes, and each would compile oarlock again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs bench

demo: $(VENV)/.ready
	$(BIN)/oarlock run examples/digits.py

# The workers share cores, so their idle threads must not spin.
test: $(VENV)/.ready
	OMP_WAIT_POLICY=passive $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/.ready
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.ready
	$(BIN)/python docs/generate.py

# PADDLE and PADDLE3 are the commands of Pythons that have paddlepaddle 1.8.5 and 3.3.
bench: $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	$(BIN)/python benchmarks/run.py --paddle "$(PADDLE)" --paddle3 "$(PADDLE3)"

$(VENV)/.ready: pyproject.toml CMakeLists.txt $(wildcard native/*)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "$(TORCH)"
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
