PYTHON ?= python3
BIN := .venv/bin
ARCHIVE ?= $(if $(SCANS),scans.likecase,demo.likecase)
# Through the environment, so that spaces and quotes in a name stay part of it.
export SCANS ARCHIVE

.PHONY: run test lint lock

# Index SCANS, or simulated scans without it, and open the workstation. SERVE takes more options.
run: .venv/installed
ifdef SCANS
	$(BIN)/likecase serve "$$SCANS" --archive "$$ARCHIVE" $(SERVE)
else
	$(BIN)/likecase demo --archive "$$ARCHIVE"
	$(BIN)/likecase serve --archive "$$ARCHIVE" $(SERVE)
endif

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Needs uv.
lock:
	uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-annotate \
		--group dev --extra pacs --extra parquet --extra ray --extra s3 \
		--custom-compile-command "make lock" --output-file requirements.lock

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/python
	$(BIN)/python -m pip install --quiet --requirement requirements.lock --editable .
	touch $@ .venv/installed
