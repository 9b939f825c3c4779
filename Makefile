PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SEEDS ?= 20
EXTRAS ?= dev
READY := $(VENV)/.installed-$(EXTRAS)
TEST := $(BIN)/pytest -n auto --maxprocesses=8 --dist=worksteal
BACKEND_TESTS := tests/backends tests/base tests/derived tests/running
COMMAND_TESTS := tests/commands tests/planning/jobs tests/results

.PHONY: venv fast full targets test test-backends test-commands lint faults bench install-check schema checksums constraints

fast: $(READY)
	$(BIN)/pytest --matrix=conv2d --fast

venv: $(READY)

full: $(READY)
	$(BIN)/pytest --matrix=all --full -n auto

targets: $(READY)
	PYTEST="$(BIN)/pytest -q -n auto" .ci/targets

test: $(READY)
	$(TEST) $(addprefix --ignore=,$(BACKEND_TESTS) $(COMMAND_TESTS))

test-backends: $(READY)
	$(TEST) $(BACKEND_TESTS)

test-commands: $(READY)
	$(TEST) $(COMMAND_TESTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

faults: $(READY)
	$(BIN)/python tests/support/score.py --seeds=$(SEEDS) $(if $(NUMERICS),--numerics) $(if $(PEER),--peer) $(if $(UNSEEN),--unseen=$(UNSEEN))

bench: $(READY)
	$(BIN)/python -m bench $(if $(ROWS),--rows=$(ROWS)) $(if $(ROUNDS),--rounds=$(ROUNDS)) $(if $(ONLY),--only=$(ONLY))

install-check: $(READY)
	PYTHON=$(BIN)/python .ci/install-check

schema: $(READY)
	$(BIN)/opmatrix schema > $(VENV)/schema.json
	mv $(VENV)/schema.json matrices/matrix.schema.json

# Declares the files now in ops/ to be opmatrix's own, so that the cache may rely on them.
checksums:
	cd ops && git ls-files -co --exclude-standard '*.py' | LC_ALL=C sort | xargs sha256sum \
		> ../harness/opmatrix/api/bundled.sha256

# Pins whatever the environment holds now.
constraints: $(READY)
	{ echo '# The tested versions, written by `make constraints`.'; $(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//'; } > constraints.txt
	touch $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	$(BIN)/python -m compileall -q harness
	$(BIN)/python -m compileall -q -f --invalidation-mode checked-hash ops
	touch $@
