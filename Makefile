PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test lint check-installs wsdl clean

demo: install
	$(BIN)/infoant demo

install: .venv/installed

test: lint
	$(BIN)/pytest -n 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-installs: .venv/installed-dev
	bash .ci/check-installs

wsdl: install
	$(BIN)/python -m infoant.soap.wsdl wsdl

clean:
	rm -rf .venv build dist service/*.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
