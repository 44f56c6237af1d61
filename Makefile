PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: audit experiment test lint benchmark

# Pass flags as in: make audit ARGS="--recipe quick --out runs/quick"
audit: $(VENV)/.installed
	$(BIN)/inspect-steering audit $(ARGS)

experiment: $(VENV)/.installed
	$(BIN)/inspect-steering experiment examples/advice.py --injection examples/ocean.yaml \
		--prompt "You keep thinking of the ocean." --trials 20 $(ARGS)

test: $(VENV)/.installed-dev $(VENV)/.other-tools
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/inspect-evals-lint --all --output-format markdown

benchmark: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable .
	touch $@

# Tests read these tools' files. Their own pins would take numpy and transformers back a major version.
$(VENV)/.other-tools: $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile --no-deps repeng==0.4.0 steering-vectors==0.12.2
	touch $@

$(VENV)/.installed-%: $(VENV)/.installed
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[$*]'
	touch $@
