# `make run` and `make test` install what they lack, and say so.
CMAKE_FLAGS ?=
PYTHON := /usr/bin/python3
MAKEFLAGS += --no-print-directory

.PHONY: all run build-tests test test-full lint format bench install clean

all:
	@scripts/install-packages.sh build
	@cmake --preset default $(CMAKE_FLAGS) --log-level=WARNING >/dev/null
	@cmake --build build --target berth

run: all
	@scripts/start.sh

build-tests:
	@scripts/install-packages.sh build test
	@scripts/install-tools.sh
	@cmake --preset default -DBERTH_TESTS=ON $(CMAKE_FLAGS) --log-level=WARNING >/dev/null
	@cmake --build build

test: build-tests
	$(PYTHON) -m pytest -m 'not full'

# Adds the long stories, and the unit tests under sanitizers.
test-full: build-tests
	@cmake --preset sanitize -DBERTH_TESTS=ON --log-level=WARNING >/dev/null
	@cmake --build build/sanitize --target unit_tests
	build/sanitize/unit_tests --gtest_brief=1
	$(PYTHON) -m pytest

lint: build-tests
	@scripts/install-packages.sh lint
	@scripts/lint.sh

format:
	@scripts/install-packages.sh lint
	@scripts/lint.sh --fix

bench: all
	@scripts/install-packages.sh bench
	$(PYTHON) bench/one_server.py build/berth

install: all
	cmake --install build

clean:
	rm -rf build
