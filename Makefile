PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint wheel-check bench

demo: .venv/.product
	@$(BIN)/edgeproof demo

# worksteal gives each process neighbouring tests, so few shared fixtures are built twice, and none idles at the end.
# The tests start many Pythons, and each would compile the package, or the kernel, again.
test: .venv/.dev
	$(BIN)/python -m compileall -q src
	$(BIN)/python -c 'from edgeproof.execution.kernel.compiling.compiled import compiled_advance; compiled_advance()'
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo, from a built wheel, in an empty environment outside the checkout.
wheel-check: .venv/.dev
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/python -m build --outdir "$$away" . > /dev/null; \
	$(PYTHON) -m venv "$$away/venv"; \
	"$$away/venv/bin/python" $(INSTALL) "$$away"/*.whl; \
	cd "$$away"; venv/bin/edgeproof demo; \
	venv/bin/edgeproof init; venv/bin/edgeproof backtest strategy.py --data simulated.parquet --json > /dev/null

bench: .venv/.dev
	$(BIN)/python $(INSTALL) -e '.[peers]'
	$(BIN)/python -m benchmarks

.venv/.product: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "edgeproof needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) -e .
	@touch $@

.venv/.dev: .venv/.product
	$(BIN)/python $(INSTALL) -e '.[dev]'
	@touch $@
