PYTHON ?= python3
BIN := .venv/bin
# Used only by the tests: references to check against, and what the R package needs.
R_FOR_TESTS := dagitty generics ggplot2 haven mgcv reticulate rmarkdown testthat tibble

.PHONY: demo test lint docs benchmarks

demo: .venv/installed
	$(BIN)/erplan setup-r
	$(BIN)/erplan run plans/colon.toml --out out/demo

test: .venv/installed
	$(BIN)/erplan setup-r --verification $(addprefix --with r-,$(R_FOR_TESTS))
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m erplan.runner.reference > docs/plan-reference.md

benchmarks: .venv/installed
	$(BIN)/pip install --quiet -c constraints.txt -e ".[benchmarks]"
	$(BIN)/erplan setup-r --verification $(addprefix --with r-,$(R_FOR_TESTS) tern)
	$(BIN)/python benchmarks/speed.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e ".[dask,test]"
	touch $@
