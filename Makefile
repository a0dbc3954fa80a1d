PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test lint

run: $(INSTALLED)
	$(BIN)/anchorlab demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# mypy cannot follow setuptools' package mapping, so it reads a tree of links in the installed shape.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed/anchorlab && mkdir -p build/typed/anchorlab
	ln -s "$(CURDIR)"/api/*.py "$(CURDIR)/core" "$(CURDIR)/raters" "$(CURDIR)/apps" build/typed/anchorlab
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p anchorlab

$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	$(BIN)/pip install --quiet --no-deps trl==1.20  # the tests read its chat templates, and never import it
	touch $@
