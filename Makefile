PYTHON ?= python3
VENV ?= .venv
# What `make test` runs on: sqlite or postgresql.
DATABASE := sqlite
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
CLIENT := tests/plugin/client

.PHONY: run demo plugin test lint bench constraints

run: $(INSTALLED)
	$(BIN)/emerge serve

plugin: $(INSTALLED)
	$(BIN)/emerge plugin install

demo: $(INSTALLED)
	$(BIN)/emerge demo

test: $(INSTALLED) $(CLIENT)/node_modules/.installed
	TEST_DATABASE=$(DATABASE) $(BIN)/pytest -n 2 $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	home=$$(mktemp -d) && trap 'rm -rf "$$home"' EXIT && \
		EMERGE_HOME="$$home" $(BIN)/python manage.py makemigrations --check --dry-run

bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Pins the newest versions that pyproject.toml allows.
constraints:
	venv=$$(mktemp -d) && trap 'rm -rf "$$venv"' EXIT && \
		$(PYTHON) -m venv "$$venv" && "$$venv/bin/pip" install --quiet --editable '.[dev]' && \
		{ head -n 1 constraints.txt && "$$venv/bin/pip" freeze --exclude-editable; } > "$$venv/pins" && \
		cp "$$venv/pins" constraints.txt

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

# With no lock file, which would name the registry of whoever made it. Every version is exact.
$(CLIENT)/node_modules/.installed: $(CLIENT)/package.json
	@if command -v npm >/dev/null; then \
		(cd $(CLIENT) && npm install --no-package-lock --no-audit --no-fund --loglevel=error) && touch $@; \
	else \
		echo "There is no npm to install Claude Code, so the tests that drive it will not run." >&2; \
	fi

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Emerge needs Python 3.11 or newer, and $(PYTHON) is $$($(PYTHON) --version 2>/dev/null || echo missing)." \
			"Name another: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
