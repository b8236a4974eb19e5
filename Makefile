PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 4 --dist worksteal
SCRIPT_DOM := .venv/share/Microsoft.SqlServer.TransactSql.ScriptDom.dll

.PHONY: demo install test test-matrix lint bench check-installs check-windows check-container check-flexget scriptdom databases docs wsdl clean

demo: install
	$(BIN)/infoant demo

install: .venv/installed

test: lint
	$(BIN)/python -m compileall -q service  # the tests start hundreds of processes
	$(PYTEST) -m "not matrix"

test-matrix: .venv/installed-dev
	$(PYTEST) -m matrix

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-installs: .venv/installed-dev
	bash .ci/check-installs

check-windows: | $(BIN)/python
	bash .ci/check-windows

# Lints both files. This needs npx and micromamba, but no Docker engine.
check-container: .venv/share/docker-compose-5
	npx --yes dockerfile-utils@0.16 lint Dockerfile
	DB_PASSWORD=x SECRET_KEY=x ADMIN_TOKEN=x $</bin/docker-compose config --quiet

check-flexget: .venv/installed-dev .venv/share/flexget
	$(BIN)/pytest tests/web/feeds/check_flexget.py

scriptdom: $(SCRIPT_DOM)

# Other versions than Debian's, from conda-forge. This needs micromamba.
OTHER_SERVERS := mysql-server-8.4 mysql-server-9 sqlite-3.32 redis-server-6.2 redis-server-8 valkey-server-9
databases: $(addprefix .venv/share/,$(OTHER_SERVERS))

bench: bench-crawl bench-load

# Each module of benchmarks/ that has a main(), as in bench-search. ARGS go to that function.
bench-%: .venv/installed-dev
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.$* $(ARGS)

docs: wsdl
	$(BIN)/python -m docs.generate

wsdl: install
	$(BIN)/python -m infoant.soap.wsdl wsdl

clean:
	rm -rf .venv build dist service/*.egg-info

# Microsoft's T-SQL parser, which its mssql-cli wheel carries.
$(SCRIPT_DOM): | $(BIN)/python
	$(BIN)/pip download --quiet --no-deps --platform manylinux1_x86_64 --dest .venv/cli mssql-cli==1.0.0
	$(BIN)/python -m zipfile --extract .venv/cli/*.whl .venv/cli
	mkdir -p $(@D) && mv .venv/cli/mssqlcli/mssqltoolsservice/bin/$(@F) $@
	rm -r .venv/cli

$(addprefix .venv/share/,$(OTHER_SERVERS) docker-compose-5): | $(BIN)/python
	micromamba create -qy -p $(abspath $@) -c conda-forge $(shell echo $(@F) | sed -E 's/-([0-9])/=\1/')

.venv/share/flexget: | $(BIN)/python
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet 'FlexGet~=3.22' || (rm -r $@; false)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
