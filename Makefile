BIN := .venv/bin
READY := .venv/.ready
CONDA := $(shell for tool in micromamba mamba conda; do command -v $$tool && break; done)
UV := $(shell command -v uv || echo .uv/bin/uv)
PYENV := $(shell for bin in ~/.pyenv/versions/*/bin; do printf ':%s' "$$bin"; done)

.PHONY: study test lint benchmarks environment

study: $(READY)
	$(BIN)/conjugacy study q2

test: $(READY)
	$(BIN)/python -m pytest -q -n 2

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python

benchmarks: $(READY)
	$(BIN)/python benchmarks/speed.py

environment: $(READY)

# PyMC needs Python 3.12 or newer, so the environment brings its own. A .venv that is there
# already is kept, and only its packages are brought up to date.
$(READY): pyproject.toml environment.yml
ifneq ($(CONDA),)
	if test -x $(BIN)/python; then $(BIN)/python -m ensurepip && $(BIN)/python -m pip install -e '.[dev]'; \
	else MAMBA_ALWAYS_YES=true CONDA_ALWAYS_YES=true "$(CONDA)" env create --prefix "$(CURDIR)/.venv" --file environment.yml; fi
else
	test -x "$(UV)" || (python3 -m venv .uv && .uv/bin/pip install --quiet uv)
	test -x $(BIN)/python || PATH="$$PATH$(PYENV)" "$(UV)" venv --python '>=3.12,<3.14' .venv
	"$(UV)" pip install --compile-bytecode --python $(BIN)/python -e '.[dev]'
endif
	touch $@
