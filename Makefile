# Builds build/whylat. Tests, benchmarks and packaging are in mk/.
VERSION := 0.1.0
BUILD ?= build
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

ifndef CLANG
CLANG := $(shell scripts/toolchain clang)
endif
ifndef BPFTOOL
BPFTOOL := $(shell scripts/toolchain bpftool)
endif
# Where "make deps" had to build a newer libbpf, this finds it.
LIBBPF_PATH := $(wildcard $(shell scripts/toolchain prefix)/lib/pkgconfig)
ifneq ($(LIBBPF_PATH),)
PKG_CONFIG := env PKG_CONFIG_PATH=$(PKG_CONFIG_PATH):$(LIBBPF_PATH) $(PKG_CONFIG)
endif
LIBBPF_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libbpf 2>/dev/null))

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
BPF_ARCH := $(if $(filter aarch64,$(MACHINE)),arm64,x86)
PACKAGES := libbpf libibverbs librdmacm libdw libelf capstone json-c libzstd libmicrohttpd \
	libprotobuf-c libseccomp gnutls

# compat/ fills in what glibc gained from 2.28 to 2.36, the first that has <sys/pidfd.h>.
COMPAT_CPPFLAGS := $(shell $(CC) -E -include sys/pidfd.h - </dev/null >/dev/null 2>&1 || \
	echo -isystem compat)
# Before rdma-core 36, no device could promise the order.
COMPAT_CPPFLAGS += $(shell $(PKG_CONFIG) --exists 'libibverbs < 1.14' 2>/dev/null && \
	echo "'-Dibv_query_qp_data_in_order(...)=0'")

# A newer compiler has new warnings, so only "make check" and WERROR=1 make them errors.
WARNINGS := -Wall -Wextra $(if $(filter 1,$(WERROR)),-Werror)
PROJECT_CPPFLAGS := -D_GNU_SOURCE -DWHYLAT_VERSION='"$(VERSION)"' -Iuser -Iinclude \
	-isystem $(BUILD)/generated $(LIBBPF_CFLAGS) $(COMPAT_CPPFLAGS)
PROJECT_CFLAGS := -std=gnu11 -pthread $(WARNINGS)
PROJECT_LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(PACKAGES)) -lpfm -lstdc++ -lm -ldl -lrt
BPF_CFLAGS := -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -Wno-unused-parameter \
	-D__TARGET_ARCH_$(BPF_ARCH) -Ibpf -Iinclude -Ivmlinux $(LIBBPF_CFLAGS) \
	-fdebug-prefix-map=$(CURDIR)=.

COMPILE = $(CC) $(PROJECT_CPPFLAGS) $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) -MD -MP
LINK = $(CC) $(PROJECT_CFLAGS) $(CFLAGS) $(LDFLAGS)
announce = $(if $(V),,@printf '  %-5s %s\n' $(1) $@;) mkdir -p $(@D);

MAIN := user/commands/main.c
SOURCES := $(sort $(shell find user -name '*.c' ! -path 'user/preload/*'))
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
	@scripts/toolchain check $(PACKAGES)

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
