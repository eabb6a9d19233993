# Every target first installs what it lacks; see scripts/setup.sh and docs/development.md.

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
WERROR ?= OFF
ONE_IN ?= 1
PYTHON := .venv/bin/python
PYTEST_ALL := $(PYTHON) -m pytest -q -n $(JOBS) --dist worksteal
PYTEST := $(PYTEST_ALL) --one-in $(ONE_IN)
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,CMAKE OPTIONS)
build = cmake -S . -B $(1) --log-level=WARNING -DSHOAL_WERROR=$(WERROR) $(2) && cmake --build $(1) -j $(JOBS)
unit_tests = cd $(1) && ctest -j $(JOBS) --output-on-failure --no-tests=error
FOR_TESTS := -DSHOAL_TESTS=ON -DSHOAL_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/$(PYTHON)
RELEASE := -DCMAKE_BUILD_TYPE=Release
SANITIZED := -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O1 -g1"
MEMORY_CHECKS := address,undefined
THREADED_TESTS ?= $(addprefix tests/e2e/test_,$(addsuffix .py,optimize_keeps_rows merge merge_join changes insert queries subqueries joins random_queries \
    windows large_text_files changes_keep_layout clustering_on_write optimize_catch_up optimize_commits check maintain))
PYTHON_TESTS := $(wildcard tests/e2e/test_python*.py)
LIFETIME_TESTS := tests/e2e/test_python_lifetimes.py
BUT_PYTHON_TESTS := $(addprefix --ignore ,$(PYTHON_TESTS))
# Python can load a sanitized library only with the sanitizer's runtime preloaded, and itself leaks at exit.
WITH_ASAN = ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6"
# docs/development.md gives the reason for each option.
WITH_TSAN = TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1:detect_deadlocks=0:report_thread_leaks=0:die_after_fork=0:intercept_tls_get_addr=0 \
    GLIBC_TUNABLES=glibc.pthread.stack_cache_size=0x100000000 _RJEM_MALLOC_CONF=background_thread:false \
    LD_PRELOAD="$$($(CC) -print-file-name=libtsan.so) libstdc++.so.6"
FUZZ_SECONDS ?= 600
FUZZERS ?= parquet actions statistics deletion_vector sql text
ARM64_BUILD := $(RELEASE) -DCMAKE_C_FLAGS= -DSHOAL_ASSERTIONS=OFF
ifeq ($(QUICK),ON) # test_sessions starts thousands of threads, which is slow under qemu
ARM64_BUILD := -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1 -DSHOAL_ASSERTIONS=ON
ARM64_LEFT_OUT := --exclude-regex test_sessions
ARM64_DEMO_APPENDS := 4
endif

.PHONY: all demo arm64 test test-arm64 test-faults test-install test-spark test-stores sanitize sanitize-threads fuzz wheel lint bench clean with-tests
.NOTPARALLEL:

all:
	@scripts/setup.sh build
	@$(call build,build,$(RELEASE) -DSHOAL_TESTS=OFF -DSHOAL_PYTHON=OFF)

demo: all
	@scripts/demo.sh build/shoal build/demo

with-tests:
	@scripts/setup.sh build test
	@$(call build,build,$(RELEASE) $(FOR_TESTS))

test: with-tests
	$(call unit_tests,build)
	SHOAL_BIN=build/shoal $(PYTEST)

# auditwheel copies in the system libraries that the wheel needs.
wheel:
	@scripts/setup.sh build test
	@scripts/wheel_toolchain.sh build/manylinux
	rm -rf build/wheel dist
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir build/wheel -Cbuild-dir=build/manylinux/objects \
	    -Ccmake.define.CMAKE_TOOLCHAIN_FILE=cmake/manylinux.cmake .
	PATH="$(CURDIR)/.venv/bin:$$PATH" auditwheel repair --strip --plat manylinux_2_28_x86_64 --only-plat \
	    --ldpaths "$(CURDIR)/build/manylinux/usr/lib" --wheel-dir dist build/wheel/*.whl

arm64:
	@scripts/setup.sh build arm64
	@scripts/arm64_libraries.sh build/arm64/sysroot
	@$(call build,build/arm64,-DCMAKE_TOOLCHAIN_FILE=cmake/arm64.cmake $(ARM64_BUILD) -DSHOAL_TESTS=ON)

test-arm64: with-tests arm64
	$(call unit_tests,build/arm64) $(ARM64_LEFT_OUT)
	scripts/demo.sh scripts/arm64_shoal.sh build/arm64/demo $(ARM64_DEMO_APPENDS)
	SHOAL_BIN=build/shoal $(PYTEST_ALL) tests/arm64

test-install: with-tests wheel
	@scripts/setup.sh browser
	$(PYTEST) tests/install

# SHOAL_SWEEP_RUNS and SHOAL_KILLS make it longer.
test-faults: with-tests
	SHOAL_BIN=build/shoal $(PYTEST) tests/faults

test-stores: with-tests
	@scripts/setup.sh stores
	SHOAL_BIN=build/shoal $(PYTEST) tests/stores

# One process, since each would start a JVM of its own.
test-spark: with-tests
	@scripts/setup.sh spark
	SHOAL_BIN=build/shoal $(PYTHON) -m pytest -q --one-in $(ONE_IN) tests/spark

# In these two, ONE_IN doesn't thin the Python package's tests of threads, forks and the exit.
sanitize:
	@scripts/setup.sh build test
	@$(call build,build/sanitize,$(SANITIZED) -DSHOAL_SANITIZE=$(MEMORY_CHECKS) $(FOR_TESTS))
	$(call unit_tests,build/sanitize)
	SHOAL_BIN=build/sanitize/shoal $(PYTEST) -m "not in_process" $(BUT_PYTHON_TESTS)
	SHOAL_BIN=build/sanitize/shoal SHOAL_SWEEP_RUNS=$${SHOAL_SWEEP_RUNS:-10} $(PYTEST) tests/faults/test_sweep.py
	SHOAL_BIN=build/sanitize/shoal $(WITH_ASAN) $(PYTEST) -m in_process $(BUT_PYTHON_TESTS)
	SHOAL_BIN=build/sanitize/shoal $(WITH_ASAN) $(PYTEST) $(filter-out $(LIFETIME_TESTS),$(PYTHON_TESTS))
	SHOAL_BIN=build/sanitize/shoal $(WITH_ASAN) $(PYTEST_ALL) $(LIFETIME_TESTS)

sanitize-threads:
	@scripts/setup.sh build test
	@$(call build,build/threads,$(SANITIZED) -DSHOAL_SANITIZE=thread $(FOR_TESTS))
	$(call unit_tests,build/threads)
	SHOAL_BIN=build/threads/shoal $(PYTEST) -m "not in_process" $(BUT_PYTHON_TESTS) $(THREADED_TESTS)
	SHOAL_BIN=build/threads/shoal $(WITH_TSAN) $(PYTEST) $(filter-out $(LIFETIME_TESTS),$(PYTHON_TESTS))
	SHOAL_BIN=build/threads/shoal $(WITH_TSAN) $(PYTEST_ALL) $(LIFETIME_TESTS)

# The seeds are the files that the tests leave. What a fuzzer finds is saved in build/fuzz.
fuzz: with-tests
	@scripts/setup.sh fuzz
	CC=clang cmake -S . -B build/fuzz --log-level=WARNING $(SANITIZED) -DSHOAL_TESTS=ON -DSHOAL_SANITIZE=$(MEMORY_CHECKS),fuzzer-no-link
	cmake --build build/fuzz -j $(JOBS) --target fuzzers
	test -d build/fuzz/seeds || { SHOAL_BIN=build/shoal $(PYTEST) -o tmp_path_retention_policy=all --basetemp build/fuzz/left \
	    && $(PYTHON) tests/fuzz/seeds.py build/fuzz/left build/fuzz/seeds && rm -rf build/fuzz/left; }
	cd build/fuzz && printf '%s\n' $(FUZZERS) | xargs -P $(JOBS) -I@ \
	    env tests/fuzz/fuzz_@ seeds/@ -max_total_time=$(FUZZ_SECONDS) -max_len=20000 -timeout=20 -artifact_prefix=@- -verbosity=0

lint: with-tests
	@scripts/setup.sh lint
	find bench examples include python src tests -name '*.[ch]' | xargs clang-format --dry-run -Werror
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	$(PYTHON) -m mypy
	$(PYTHON) scripts/check_boundaries.py build
	find bench python src tests -name '*.c' -not -path 'tests/releases/*' | xargs -P $(JOBS) -n 4 clang-tidy -p build --quiet
	clang-tidy --quiet tests/releases/*/program.c -- -std=c17

# For example: make bench ARGS="cluster compact --rows 2000000"
bench: with-tests
	@scripts/setup.sh bench spark stores
	$(PYTHON) -m bench $(ARGS)

clean:
	rm -rf build
