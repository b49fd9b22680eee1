# Tests and the demo; docs/testing.md describes them.
PYTHON := /usr/bin/python3
RIG := PYTHONPATH=$(CURDIR)/tests WHYLAT_BUILD=$(abspath $(BUILD)) $(PYTHON)
FUZZ_RUNS ?= 20000

.PHONY: deps check demo unit sanitize fuzz live guest programs rig arm64 run-fuzzers \
	sanitized-build test-binaries guest-images

deps:
	@scripts/install-packages $(or $(FOR),build)

check:
	@scripts/install-packages demo
	@$(RIG) -m rig.check

demo:
	@scripts/install-packages demo
	@$(MAKE) --silent -j$$(nproc) all \
		$$(scripts/toolchain is-debian-12 && echo $(BUILD)/guest-agent)
	@$(RIG) -m rig.demo

# Unit tests.
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/*.c))

$(BUILD)/tests/unit/kernel_sources_test.o $(BUILD)/lint/tests/unit/kernel_sources_test.c.tidy: \
	$(BUILD)/generated/spans.skel.h

$(BUILD)/unit: $(UNIT_OBJECTS) $(LIBRARY)
	$(call announce,LINK) $(LINK) -o $@ $^ $(PROJECT_LIBS) $(shell $(PKG_CONFIG) --libs check)

unit: $(BUILD)/unit
	@$(if $(SUITE),CK_RUN_SUITE=$(SUITE)) $(TEST_LAUNCHER) $<

# One instrumented build serves both the unit tests and the fuzzers. The runtime of clang 14 cannot
# place its shadow memory under the 32-bit address randomisation of newer kernels, hence setarch.
SANITIZED := --no-print-directory BUILD=$(BUILD)/sanitized CC=$(CLANG) TEST_LAUNCHER='setarch -R' \
	CFLAGS='-O1 -gline-tables-only -fno-omit-frame-pointer \
	-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all'

sanitize:
	@$(MAKE) $(SANITIZED) unit

# Fuzzers. fuzz_NAME.c starts from the files in tests/fuzz/seeds/NAME/, if there are any.
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

$(BUILD)/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(LIBRARY)
	$(call announce,LINK) $(LINK) -fsanitize=fuzzer -o $@ $^ $(PROJECT_LIBS)

run-fuzzer-%: $(BUILD)/fuzz_%
	@rm -rf $<.corpus; mkdir $<.corpus
	@$(TEST_LAUNCHER) $< -seed=1 -runs=$(FUZZ_RUNS) -timeout=20 -artifact_prefix=$<. \
		$<.corpus $(wildcard tests/fuzz/seeds/$*) >$<.log 2>&1 \
		&& echo "fuzz $*: passed" || { tail -n 60 $<.log; echo "fuzz $*: failed"; exit 1; }

run-fuzzers: $(FUZZERS:%=run-fuzzer-%)

fuzz:
	@$(MAKE) $(SANITIZED) run-fuzzers

test-binaries: $(BUILD)/unit $(FUZZERS:%=$(BUILD)/fuzz_%)

sanitized-build:
	@$(MAKE) $(SANITIZED) test-binaries

# Programs that the tests measure: NAME.c and NAME.cc give NAME, libNAME.c gives libNAME.so.
# Another makefile adds flags with "$(BUILD)/programs/NAME: PROGRAM_FLAGS += ...".
PROGRAM_NAMES := $(basename $(notdir $(wildcard tests/programs/*.c tests/programs/*.cc)))
PROGRAMS := $(addprefix $(BUILD)/programs/,$(filter-out lib%,$(PROGRAM_NAMES)) \
	$(addsuffix .so,$(filter lib%,$(PROGRAM_NAMES))))
PROGRAM_OPTIONS = -D_GNU_SOURCE -Iinclude $(COMPAT_CPPFLAGS) -O2 -g -pthread $(WARNINGS) -MD -MP \
	-MF $@.d -o $@ $< $(PROGRAM_FLAGS)

$(BUILD)/programs/lib%.so: tests/programs/lib%.c
	$(call announce,CC) $(CC) -std=gnu11 -shared -fPIC $(PROGRAM_OPTIONS)

$(BUILD)/programs/%: tests/programs/%.c
	$(call announce,CC) $(CC) -std=gnu11 $(PROGRAM_OPTIONS)

$(BUILD)/programs/%: tests/programs/%.cc
	$(call announce,CXX) $(CXX) -std=gnu++17 $(PROGRAM_OPTIONS)

programs: $(PROGRAMS)
-include $(wildcard $(BUILD)/programs/*.d)

# Live and guest tests.
$(BUILD)/guest-agent: tests/rig/agent.c
	$(call announce,CC) $(CC) -D_GNU_SOURCE -std=gnu11 -O2 $(WARNINGS) -static -s -o $@ $<

rig: all programs $(BUILD)/guest-agent

guest-images:
	@$(RIG) -m rig.download

arm64:
	@sysroot=$$($(RIG) -m rig.debian) && \
	PKG_CONFIG_SYSROOT_DIR=$$sysroot \
	PKG_CONFIG_LIBDIR=$$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$$sysroot/usr/share/pkgconfig \
	$(MAKE) --no-print-directory BUILD=$(BUILD)/arm64 CFLAGS=-O1 AR=aarch64-linux-gnu-ar \
		CC="aarch64-linux-gnu-gcc --sysroot=$$sysroot" \
		CXX="aarch64-linux-gnu-g++ --sysroot=$$sysroot" rig

guest: $(if $(TESTS),,arm64)
live guest: rig
	@$(RIG) -m pytest $(or $(TESTS),tests/$@) $(PYTEST_FLAGS)
