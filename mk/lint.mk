# "make lint" checks every file, "make lint FILES='a.c b.py'" a few; "make format" mends C layout.
FILES ?= $(shell find . \( -name '.?*' ! -name .ci -o -name build -o -name 'build-*' \
	-o -name __pycache__ \) -prune -o -type f -printf '%P\n')

.PHONY: lint format lint-format lint-tidy lint-includes lint-shell lint-python lint-types

ifneq ($(filter lint% format,$(MAKECMDGOALS)),)
LINTED := $(shell find $(FILES) -type f ! -name '*.pyc')
scripts_for = $(shell awk 'FNR == 1 { if (/^\#!.*($(1))/) print FILENAME; nextfile }' $(LINTED))
C_FILES := $(filter %.c %.cc %.h,$(LINTED))
SHELL_FILES := $(sort $(filter %.sh %.bash,$(LINTED)) $(call scripts_for,[/ ](ba)?sh))
PYTHON_FILES := $(sort $(filter %.py,$(LINTED)) $(call scripts_for,python))
# Test cases and their fixtures need no annotations; the rigs and tools under them do.
TYPED_FILES := $(filter-out tests/conftest.py tests/live/% tests/guest/% tests/release/%, \
	$(PYTHON_FILES))
# What is in packaging/ compiles only against the sysroot of "make dist".
TIDY_STAMPS := $(patsubst %,$(BUILD)/lint/%.tidy, \
	$(filter %.c %.cc,$(filter-out packaging/%,$(C_FILES))))
-include $(wildcard $(TIDY_STAMPS:=.d))
endif

lint: lint-format lint-includes lint-shell lint-python lint-types lint-tidy

format:
	@$(if $(C_FILES),clang-format -i $(C_FILES))

lint-format:
	@$(if $(C_FILES),clang-format --dry-run --Werror $(C_FILES))

lint-includes:
	@$(if $(C_FILES),scripts/check-includes $(C_FILES))

lint-shell:
	@$(if $(SHELL_FILES),shellcheck --external-sources $(SHELL_FILES))

lint-python:
	@$(if $(PYTHON_FILES),$(PYTHON) -m flake8 $(PYTHON_FILES))

lint-types:
	@$(if $(TYPED_FILES),$(PYTHON) -m mypy --no-error-summary --scripts-are-modules $(TYPED_FILES))

lint-tidy: $(TIDY_STAMPS)

# The analyser's default budget of paths would make one loop-heavy function take seconds.
ANALYZER_BUDGET := -Xclang -analyzer-config -Xclang max-nodes=20000
TIDY_FLAGS = $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS)
$(BUILD)/lint/%.bpf.c.tidy: TIDY_FLAGS = $(BPF_CFLAGS)
$(BUILD)/lint/%.cc.tidy: TIDY_FLAGS = $(PROJECT_CPPFLAGS) $(WARNINGS) -std=gnu++17

# The object's own prerequisites bring any generated header that the file includes.
$(BUILD)/lint/user/%.c.tidy: user/%.c .clang-tidy $(BUILD)/user/%.o
	$(tidy)

$(BUILD)/lint/%.tidy: % .clang-tidy
	$(tidy)

tidy = $(call announce,TIDY) clang-tidy --quiet $< -- $(TIDY_FLAGS) -Werror $(ANALYZER_BUDGET) \
	-fno-caret-diagnostics -Wp,-dependency-file,$@.d,-MP,-MT,$@ && touch $@
