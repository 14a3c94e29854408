# `make dev` needs only Python 3.11 or newer. `make test` installs the rest of what it uses.

PYTHON ?= python3
UV := .venv/bin/uv
export PATH := $(CURDIR)/.tools/node/bin:$(PATH)
# The tests start hundreds of processes, which would each compile the kit again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: dev test lint bench soak pins test-tools optimised-python client-tools node browser

dev: .venv/local.stamp
	@exec .venv/bin/lamplit dev $(ARGS)

# The third process uses a core while another's test waits.
test: test-tools
	.venv/bin/pytest $(or $(ARGS),--numprocesses 3 --dist loadfile --no-loadscope-reorder)

lint: .venv/dev.stamp node
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache
	$(MAKE) lint-ui lint-stack lint-workflow

bench: .venv/dev.stamp stack-tools
	.venv/bin/python -m benchmarks $(ARGS)

soak: .venv/dev.stamp
	.venv/bin/python -m soak $(ARGS)

# After a change to pyproject.toml. ARGS=--upgrade moves the pins forward.
pins: $(UV) artifact-pins
	$(UV) pip compile pyproject.toml --extra local --group dev $(PIN) $(ARGS) -o requirements/dev.txt
	$(UV) pip compile pyproject.toml --extra local -c requirements/dev.txt $(PIN) -o requirements/local.txt
	$(UV) pip compile --group emulator --generate-hashes $(PIN) $(ARGS) -o shared/lamplit/local/emulator/requirements.txt
	$(UV) pip compile tests/clients/requirements.in $(PIN) $(ARGS) -o tests/clients/requirements.txt

PIN := --quiet --universal --python-version 3.11 --no-header --no-annotate

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Lamplit needs Python 3.11 or newer: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check -c requirements/local.txt uv

.venv/%.stamp: requirements/%.txt pyproject.toml | $(UV)
	$(UV) pip install --quiet --python .venv --compile-bytecode -r $< -e .
	@touch $@

test-tools: .venv/dev.stamp node browser
	$(MAKE) optimised-python ui-tools stack-tools client-tools

# pyenv builds Python without optimisations, which costs the tests a fifth more time. The packages in .venv stay.
optimised-python: .venv/dev.stamp
	@version=$$(.venv/bin/python -c '$(PRINT_VERSION_IF_SLOW)'); [ -z "$$version" ] || ! command -v micromamba >/dev/null || { \
		echo "Moving .venv from pyenv's Python $$version to conda-forge's, which is quicker."; \
		micromamba create --quiet --yes --prefix $(CURDIR)/.venv/python --channel conda-forge python=$$version \
			&& $(UV) venv --quiet --allow-existing --no-project --python .venv/python .venv \
			|| echo "That failed, so the tests run on pyenv's."; }

PRINT_VERSION_IF_SLOW := import sys, sysconfig as s; "pyenv" in sys.base_prefix and not sys.abiflags \
	and "--enable-optimizations" not in s.get_config_var("CONFIG_ARGS") and print(s.get_python_version())

client-tools: .tools/clients/installed.stamp $(foreach suite,clients conformance,tests/$(suite)/node_modules/.package-lock.json)

# These clients share the SDK 1.x, so they cannot be installed beside the kit.
.tools/clients/installed.stamp: tests/clients/requirements.txt | $(UV)
	$(UV) venv --quiet --clear --no-project --python .venv $(@D)
	$(UV) pip install --quiet --compile-bytecode --python $(@D) -r $<
	@touch $@

tests/%/node_modules/.package-lock.json: tests/%/package-lock.json
	npm ci --prefix tests/$* --ignore-scripts --no-audit --no-fund

node:
	@node -e 'process.exit(parseInt(process.versions.node) < 24 ? 1 : 0)' 2>/dev/null \
		|| micromamba create --quiet --yes --prefix .tools/node --channel conda-forge nodejs=24 \
		|| { echo "The tests need Node 24 or newer on PATH, or micromamba to install it."; exit 1; }

browser:
	@command -v chromium-headless-shell >/dev/null \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq --yes chromium-headless-shell fonts-noto-core; } \
		|| command -v chromium >/dev/null \
		|| { echo "The tests need chromium on PATH."; exit 1; }

include ui/ui.mk
include infra/tools.mk
