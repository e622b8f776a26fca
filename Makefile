PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: demo docs install test test-cluster test-install test-rockstar lint reference

demo: $(READY)
	$(BIN)/stablefisher run --configfile config/config.yaml --until-converged --max-simulations 400

install: $(READY)

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Starts a two-node SLURM on this machine: see docs/development.md.
test-cluster: $(READY)
	$(BIN)/pytest -m cluster tests/cluster

test-install: $(READY)
	$(BIN)/pytest -m install tests/install

# Needs conda-forge's rockstar-galaxies on the PATH.
test-rockstar: $(READY)
	$(BIN)/pytest -m rockstar tests/simulations

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

# Any warning, such as a link to a page or heading that isn't there, is an error.
docs: $(READY)-docs
	rm -rf build/docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/docs
	@echo "The manual is build/docs/index.html"

# Rewrites config/README.md and the schema from the config's model.
reference: $(READY)
	$(BIN)/python -m stablefisher.pipeline.config.reference

# The library is compiled here, or each job would compile it where Python may not write bytecode.
$(READY): pyproject.toml envs/requirements.txt envs/requirements-dev.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement envs/requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	$(BIN)/python -m compileall -q workflow/stablefisher
	touch $@

$(READY)-docs: $(READY) envs/requirements-docs.txt
	$(BIN)/pip install --quiet --requirement envs/requirements-docs.txt
	touch $@
