# Every target sets up what it needs in .venv. For a GPU: make run EXTRAS=test,cuda12
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test
BIN := $(VENV)/bin
# The install links each source file, so a new or removed file, which dates its folder, calls for another.
FOLDERS := algebra bridge numerics frontend
INSTALLED := $(VENV)/installed-$(EXTRAS)

.PHONY: run test lint docs install wheel-check benchmarks gpu-check

run: $(INSTALLED)
	$(BIN)/hymkit run examples/su3_quintic.toml --out runs/su3_quintic

test: $(INSTALLED)
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p hymkit

# The tests execute the examples in these pages.
docs: $(INSTALLED)
	$(BIN)/sphinx-build -q -E --fail-on-warning docs build/manual

install: $(INSTALLED)

# Runs the main job outside the checkout, from a wheel and from the last commit.
wheel-check:
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	git clone -q . "$$work/source"; cd "$$work"; \
	$(PYTHON) -m venv env; env/bin/pip wheel -q --no-deps -w wheels ./source; \
	for package in wheels/*.whl "git+file://$$work/source"; do \
		env/bin/pip uninstall -qy hymkit; env/bin/pip install -q "$$package"; \
		env/bin/hymkit info source/examples/su3_quintic.toml; \
		env/bin/python source/examples/section_4_couplings.py --quick; \
	done

# JOBS picks some, as in JOBS=quick or JOBS=small. JOBS=--list names them all.
benchmarks:
	$(MAKE) install EXTRAS=$(EXTRAS),peers
	$(BIN)/python benchmarks/run.py $(JOBS)

gpu-check: $(INSTALLED)
	$(BIN)/python benchmarks/gpu_check.py

$(INSTALLED): setup.cfg pyproject.toml $(FOLDERS)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e '.[$(EXTRAS)]' --config-settings editable_mode=strict
	touch $@
