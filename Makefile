# `make run ARGS="--config repeats=7"` and `make test ARGS="-k welch"` pass arguments on.
# CUDA=12, 13 or none overrides the CuPy that is chosen from the driver.
PYTHON ?= python3
BIN := .venv/bin
# CUDA is not taken from the environment, where cluster modules put paths into it.
SETUP := $(PYTHON) scripts/setup_venv.py $(if $(filter command line,$(origin CUDA)),$(CUDA))

.PHONY: run test lint setup dev

run: setup
	$(BIN)/wattsweep run $(ARGS)

test: dev
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(BIN)/pytest -n 3 --dist loadfile -m "not alone and not gpu and not extra"
	$(BIN)/pytest -m "(alone or gpu) and not extra"
endif

lint: dev
	$(BIN)/uv lock --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint
	$(BIN)/lint-imports

# What measuring needs, and no more. It leaves the test tools in place if they are installed.
setup:
	@$(SETUP)

# The same, and the test and lint tools.
dev:
	@$(SETUP) --dev
