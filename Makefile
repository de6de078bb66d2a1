# Needs Python 3.11 or later and Rust. Everything else is installed into .venv on first use.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL_PACKAGES ?= $(BIN)/python -m pip install
PEERS := $(VENV)/peers
RUN := .benchmarks/run.json
BLIND := .benchmarks/finds-nothing
RUST_SOURCES := Cargo.toml $(wildcard Cargo.lock) $(shell find rust/core rust/python -type f)

export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo build build-checked build-tests test lint wheel sdist bench bench-check chart soak
.NOTPARALLEL:
.PRECIOUS: $(VENV)/group-%.done

demo: build
	$(BIN)/python examples/demo.py

build: $(VENV)/extension-release.done

# With debug assertions and overflow checks.
build-checked: $(VENV)/extension-dev.done

build-tests: $(VENV)/pip.done
	cargo test --workspace --no-run

# TEST="-k wire" passes options to pytest.
test: build-checked $(VENV)/group-test.done
	cargo test --workspace
	$(BIN)/pytest $(TEST)

lint: build-checked $(VENV)/group-lint.done $(VENV)/group-ci.done
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	cargo clippy --manifest-path rust/fuzz/Cargo.toml --no-default-features \
	    --target-dir target/fuzz -- -D warnings
	$(BIN)/mypy --strict
	$(BIN)/python -m mypy.stubtest holdback._core

# Into dist/. On Linux zig links it against glibc 2.17, whatever this machine has.
wheel: $(VENV)/group-wheel.done
	rm -f dist/*.whl
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked --out dist \
	    --target-dir target/wheel $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

sdist: $(VENV)/group-build.done
	rm -f dist/*.tar.gz
	$(BIN)/maturin sdist --out dist

# BENCH="-k wire" runs a part. The tables are printed even if a benchmark's own check fails.
bench: build $(VENV)/group-bench.done $(PEERS)/group.done
	mkdir -p $(dir $(RUN)) && rm -f $(RUN)
	HOLDBACK_PEERS_PYTHON=$(abspath $(PEERS)/bin/python) \
	    $(BIN)/pytest benches --benchmark-json=$(RUN) --benchmark-quiet $(BENCH); \
	    status=$$?; $(BIN)/python benches/report.py $(RUN) && exit $$status

# Shows that the benchmarks can fail: shrunk, all must pass, and all must fail their checks on a
# build that finds nothing. That build gets a copy of the package, and leaves the real one in place.
bench-check: build $(VENV)/group-bench.done $(PEERS)/group.done
	PYO3_BUILD_EXTENSION_MODULE=1 cargo build --package holdback-python \
	    --features finds-nothing --target-dir $(BLIND)/target
	rm -rf $(BLIND)/holdback && cp -R python/holdback $(BLIND)/
	cp $$(ls $(BLIND)/target/debug/lib_core.* | grep -v '\.d$$') $(BLIND)/holdback/_core.abi3.so
	HOLDBACK_PEERS_PYTHON=$(abspath $(PEERS)/bin/python) \
	    $(BIN)/python benches/check.py $(BLIND) $(BENCH)

# Draws the last `make bench`.
chart:
	$(BIN)/python benches/chart.py $(RUN) docs/performance.svg

# Ten minutes, and needs redis-server. SOAK="--seconds 3600" passes options.
soak: build $(VENV)/group-bench.done
	$(BIN)/python benches/soak $(SOAK)

$(VENV)/pip.done:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@

$(VENV)/group-%.done: pyproject.toml $(VENV)/pip.done
	$(INSTALL_PACKAGES) --quiet --group $*
	touch $@

# One build replaces the other.
$(VENV)/extension-%.done: $(RUST_SOURCES) $(VENV)/group-build.done
	rm -f $(VENV)/extension-*.done
	$(BIN)/maturin develop --profile $*
	touch $@

# Other stream filters, which only the leak-and-delay comparison runs.
$(PEERS)/group.done: pyproject.toml $(VENV)/pip.done
	$(PYTHON) -m venv $(PEERS)
	$(BIN)/python -m pip --python $(PEERS)/bin/python install --quiet --group bench-peers
	touch $@
