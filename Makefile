# Builds build/whylat. Tests, benchmarks and packaging are in mk/.
VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
BPF_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,x86)
PACKAGES := libbpf libibverbs librdmacm libdw libelf capstone json-c libzstd libmicrohttpd \
	libprotobuf-c libseccomp

WARNINGS := -Wall -Wextra -Werror
PROJECT_CPPFLAGS := -D_GNU_SOURCE -DWHYLAT_VERSION='"$(VERSION)"' -Iuser -Iinclude \
	-isystem $(BUILD)/generated
PROJECT_CFLAGS := -std=gnu11 -pthread $(WARNINGS)
PROJECT_LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lpfm -lstdc++ -lm
BPF_CFLAGS := -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -Wno-unused-parameter \
	-D__TARGET_ARCH_$(BPF_ARCH) -Ibpf -Iinclude -Ivmlinux -fdebug-prefix-map=$(CURDIR)=.

COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) -MD -MP
LINK = $(CC) $(PROJECT_CFLAGS) $(CFLAGS) $(LDFLAGS)
announce = $(if $(V),,@printf '  %-5s %s\n' $(1) $@;) mkdir -p $(@D);

MAIN := user/commands/main.c
SOURCES := $(sort $(shell find user -name '*.c'))
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(MAIN),$(SOURCES)))
LIBRARY := $(BUILD)/libwhylat.a

# Each folder of bpf/ links into one BPF object: bpf/NAME/ gives NAME.skel.h and struct NAME_bpf.
BPF_SOURCES := $(wildcard bpf/*/*.bpf.c)
BPF_NAMES := $(sort $(notdir $(patsubst %/,%,$(dir $(BPF_SOURCES)))))
SKELETONS := $(BPF_NAMES:%=$(BUILD)/generated/%.skel.h)

.PHONY: all clean toolchain
.DELETE_ON_ERROR:
.SECONDARY:
.SECONDEXPANSION:

all: $(BUILD)/whylat

toolchain:
	@$(PKG_CONFIG) --print-errors --exists $(PACKAGES) && command -v $(CLANG) >/dev/null && \
		command -v $(BPFTOOL) >/dev/null || { \
		echo "The build needs clang, bpftool and the libraries: $(PACKAGES)."; \
		echo "On Debian 12, 'sudo make deps' installs them."; exit 1; } >&2

$(BUILD)/whylat: $(BUILD)/$(MAIN:.c=.o) $(LIBRARY)
	$(call announce,LINK) $(LINK) -o $@ $^ $(PROJECT_LIBS)

$(LIBRARY): $(LIBRARY_OBJECTS)
	$(call announce,AR) rm -f $@; $(AR) qcs $@ $^

$(BUILD)/%.bpf.o: %.bpf.c | toolchain
	$(call announce,BPF) $(CLANG) $(BPF_CFLAGS) -MD -MP -c -o $@ $<

$(BUILD)/%.o: %.c | toolchain
	$(call announce,CC) $(COMPILE) -c -o $@ $<

$(filter $(BUILD)/user/sources/% $(BUILD)/user/bpfload/%,$(LIBRARY_OBJECTS)): | $(SKELETONS)

bpf_objects_of = $(patsubst %.c,$(BUILD)/%.o,$(filter bpf/$(1)/%,$(BPF_SOURCES)))

$(BUILD)/generated/%.skel.h: $$(call bpf_objects_of,$$*)
	$(call announce,SKEL) $(BPFTOOL) gen object $(@D)/$*.linked.o $^ && \
		{ echo '// NOLINTBEGIN' && $(BPFTOOL) gen skeleton $(@D)/$*.linked.o name $*_bpf && \
		echo '// NOLINTEND'; } > $@

clean:
	rm -rf $(BUILD)

include $(wildcard mk/*.mk)
-include $(wildcard $(BUILD)/*/*/*.d $(SOURCES:%.c=$(BUILD)/%.d))
