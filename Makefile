PYTHON ?= python3
VENV ?= .venv
SLOW = slow
BIN = $(VENV)/bin
FAST_TARGETS = eager meta fake functionalize refs aot_eager
SOME_OPS = gather,kron,median,nn.functional.avg_pool3d,nn.functional.gelu,stack
TORCH_VERSIONS = 2.5.1 2.14.1
ENTRY_POINT_TESTS = tests/stridecheck/test_entry_points.py tests/recording tests/calls/test_left_alone.py tests/calls/test_bounds.py
PARTS = stridecheck-report/parts
IF_IT_FAILS = > $(VENV)/search.log || { cat $(VENV)/search.log; exit 2; }

.PHONY: report test test-all test-gpu test-versions bytecode lint bench

report: $(VENV)/.installed
	@echo 'Searching PyTorch for a minute or two.'
	@$(BIN)/stridecheck run $(FAST_TARGETS:%=--target %) --time 10 --fail-on never --out $(PARTS)/programs $(IF_IT_FAILS)
	@$(BIN)/stridecheck check torch --ops $(SOME_OPS) --fail-on never --out $(PARTS)/samples $(IF_IT_FAILS)
	@$(BIN)/stridecheck report $(PARTS)/programs $(PARTS)/samples --fail-on never

test: bytecode
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal --examples 3

# The tests that `test` leaves out: compilers, other libraries, a browser, and installing.
test-all: $(VENV)/.installed-all bytecode
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m '$(SLOW)'

# In an environment of your own, with a CUDA build of torch: pip install -e '.[cuda,triton]'
test-gpu:
	@$(PYTHON) -c 'import torch; assert torch.cuda.is_available()' 2> /dev/null || \
	  { echo 'make test-gpu needs a GPU, and a CUDA build of torch in $(PYTHON).' >&2; exit 2; }
	STRIDECHECK_TEST_GPU=1 $(PYTHON) -m pytest -n auto --maxprocesses 6 -m '' tests/gpu

# Every public entry point, on the oldest and the newest torch. Each takes about 6 GB.
test-versions:
	set -e; for version in $(TORCH_VERSIONS); do \
	  env=$(VENV)/torch-$$version; $(PYTHON) -m venv $$env; \
	  $$env/bin/pip install --quiet torch==$$version --editable .; \
	  $$env/bin/pytest -n auto --maxprocesses 4 -m '' $(ENTRY_POINT_TESTS); \
	done

# The tests start many processes. Under PYTHONDONTWRITEBYTECODE, each would compile the source anew.
bytecode: $(VENV)/.installed
	$(BIN)/python -m compileall -q conformance reference_impl reports strategies stridecheck

lint: $(VENV)/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# About three hours on two cores. docs/benchmarks.md has the command for each part.
bench: $(VENV)/.installed-all
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.report_page
	$(BIN)/python -m benchmarks.functions
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.libraries
	$(BIN)/python -m benchmarks.power
	$(BIN)/python -m benchmarks.reach
	$(BIN)/python -m benchmarks.drawing
	$(BIN)/python -m benchmarks.excusing
	$(BIN)/python -m benchmarks.mutation
	$(BIN)/python -m benchmarks.rediscovery

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

$(VENV)/.installed-all: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,dev-all]'
	touch $@
