PYTHON ?= python3
BIN := .venv/bin
ARCHIVE ?= $(if $(SCANS),scans.likecase,demo.likecase)
# Through the environment, so that spaces and quotes in a name stay part of it.
export SCANS ARCHIVE
# Tests start hundreds of processes, each of which would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

NPX := npx --yes --package typescript@5.9.3 --package openapi-typescript@7.13.0 \
	--package prettier@3.10.3
DINOV2 := tests/features/backbones/test_dinov2.py
GRAPH_TESTS := $(DINOV2)::test_the_graph_gives_the_hidden_states_of_transformers \
	$(DINOV2)::test_the_blocks_for_a_gpu_agree_on_a_padded_batch
KINDS_TESTS := tests/features/backbones/test_kinds.py
# Many tests wait for a server or a browser, so this is more than two cores would suggest.
TESTERS ?= 3

.PHONY: run test test-torch lint lint-page lock

# Index SCANS, or simulated scans without it, and open the workstation. SERVE takes more options.
run: .venv/installed
ifdef SCANS
	$(BIN)/likecase serve "$$SCANS" --archive "$$ARCHIVE" $(SERVE)
else
	$(BIN)/likecase demo --archive "$$ARCHIVE"
	$(BIN)/likecase serve --archive "$$ARCHIVE" $(SERVE)
endif

# Threads of BLAS and OpenMP would spin on the cores that other tests need.
test: export OPENBLAS_NUM_THREADS := 1
test: export OMP_WAIT_POLICY := passive
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses $(TESTERS) --dist loadfile --no-loadscope-reorder \
		$(addprefix --deselect ,$(GRAPH_TESTS)) --ignore $(KINDS_TESTS)

# PyTorch has an environment of its own, so that `make test` shows that nothing else needs it.
test-torch: .venv-torch/installed
	.venv-torch/bin/pytest $(GRAPH_TESTS) $(KINDS_TESTS) -k "not timm and not open_clip"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Check the page's layout, and its types against those of the REST schema. Needs Node.js.
lint-page: .venv/installed-dev
	mkdir -p build
	$(BIN)/python scripts/print_schema.py > build/schema.json
	$(NPX) openapi-typescript build/schema.json --default-non-nullable=false -o build/schema.d.ts
	$(NPX) tsc --project jsconfig.json
	$(NPX) prettier --print-width 100 --check "src/likecase/web/static/**/*.{js,ts}"

# Needs uv.
lock:
	uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate \
		--group dev --extra dimse --extra pacs --extra pandas --extra parquet --extra ray --extra s3 \
		--custom-compile-command "make lock" --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --requirement requirements.lock --editable .
	touch $@ .venv/installed

.venv-torch/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/python -m pip install --quiet --no-compile --constraint requirements.lock \
		--editable . torch==2.13.0 transformers==5.27.1 hypothesis pytest pytest-timeout
	touch $@
