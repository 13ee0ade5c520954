# make run: the paper's processing element, from nothing to its area and timing.   make test: every check.
PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin
SOURCE := hls_src support compiler runtime verify flows constraints

.PHONY: run setup test lint types bench

run: setup
	$(BIN)/dexgen run

setup: .venv/.installed
	$(BIN)/dexgen doctor --install

.venv/.installed: setup.cfg pyproject.toml
	sh scripts/make-venv.sh $(PYTHON)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# One test a core: BLAS threads would only spin while they wait for each other.
test: setup lint types
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto

lint:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy needs the folders as the one package that they are installed as.
types:
	@tree=$$(mktemp -d) && trap 'rm -r "$$tree"' EXIT && cp -r hls_src "$$tree/dexgen" \
	&& cp -r $(filter-out hls_src,$(SOURCE)) "$$tree/dexgen" && here=$$PWD && cd "$$tree" \
	&& "$$here/$(BIN)/mypy" --config-file "$$here/pyproject.toml" --cache-dir "$$here/.mypy_cache" dexgen

# After an interruption or a failure, it goes on with the sections that have not finished.
bench: setup
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python benchmarks/run.py --jobs $(JOBS) $(SECTIONS)
