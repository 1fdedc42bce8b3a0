PYTHON ?= python3
BIN := .venv/bin
# These run a second time, with the kernels' bounds checks on.
KERNEL_TESTS := tests/engine tests/matching tests/constraints/test_hostile_notations.py \
	tests/constraints/schema/test_random_schemas.py

.PHONY: demo test lint

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: .venv/ready
	$(BIN)/python examples/demo.py

test: .venv/ready
	$(BIN)/python -m pytest
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest $(KERNEL_TESTS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict guided

# vLLM's own CUDA wheel on a CPU. Its pin of torch gives way to a version with a CPU build.
VLLM_PYTHON := .venv-vllm/bin/python
VLLM_INSTALL := $(VLLM_PYTHON) -m pip install --quiet --no-compile --no-warn-conflicts
VLLM_RIG := tests/integrations/vllm/rig

.PHONY: test-vllm

.venv-vllm/ready: pyproject.toml $(VLLM_RIG)/pyproject.toml $(VLLM_RIG)/requirements.py
	$(PYTHON) -m venv .venv-vllm
	$(VLLM_INSTALL) --no-deps vllm==0.36.0
	$(VLLM_PYTHON) $(VLLM_RIG)/requirements.py > .venv-vllm/requirements.txt
	$(VLLM_INSTALL) --requirement .venv-vllm/requirements.txt torch==2.13.0 triton==3.9.0 \
		interegular pytest pytest-xdist --editable . --editable $(VLLM_RIG)
	touch $@

test-vllm: .venv-vllm/ready
	$(VLLM_PYTHON) -m pytest tests/engine tests/matching
	$(VLLM_PYTHON) -m pytest --numprocesses 2 --dist loadfile tests/integrations/vllm
