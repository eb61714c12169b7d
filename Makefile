# Each target sets up .venv by itself, with the Python that .python-version names.
BIN := .venv/bin
VENV := .venv/python-$(shell cat .python-version)

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/visverify demo

# Without bytecode files, every job of every test build would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakemake --lint

.venv/installed: pyproject.toml $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml $(VENV)
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/installed

# Not .venv itself, which a failed setup or another Python leaves behind.
$(VENV):
	@scripts/create_venv.sh
	@touch $@
