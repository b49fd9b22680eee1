# The marks as a shared library. It stays loaded, since it leaves handlers for fork and thread exit.
MARK_LIBRARY := $(BUILD)/libwhylat-mark.so

$(MARK_LIBRARY): user/preload/mark_library.c $(wildcard include/whylat/*.h)
	$(call announce,CC) $(CC) -Iinclude $(CPPFLAGS) $(PROJECT_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared \
		-fPIC -fvisibility=hidden -Wl,-soname,$(@F),-z,nodelete -o $@ $<

all: $(MARK_LIBRARY)

# Programs that the tests measure. Go and Rust are built for this host only.
HOST_MACHINE := $(shell uname -m)
GO ?= /usr/bin/go
RUSTC ?= /usr/bin/rustc
GO_BUILD = GOCACHE=$(abspath $(BUILD))/go-cache CGO_ENABLED=0 $(GO) build

$(BUILD)/programs/goroutines: tests/programs/goroutines.go
	$(call announce,GO) $(GO_BUILD) -ldflags=-s -o $@ $<

$(BUILD)/programs/line_server: tests/programs/line_server.go
	$(call announce,GO) $(GO_BUILD) -o $@ $<

$(BUILD)/programs/panics: tests/programs/panics.rs
	$(call announce,RUST) $(RUSTC) -O -o $@ $<

$(BUILD)/programs/marked_rust: $(wildcard contrib/rust/*.rs) $(MARK_LIBRARY)
	$(call announce,RUST) $(RUSTC) -O -L $(BUILD) -o $@ contrib/rust/example.rs

$(BUILD)/programs/function_exits_static: tests/programs/function_exits.cc
	$(call announce,CXX) $(CXX) -std=gnu++17 -static $(PROGRAM_OPTIONS)

# Debian keeps this header, which suits every architecture, in the host's own folder.
$(BUILD)/programs/usdt_server: PROGRAM_FLAGS += -idirafter /usr/include/$(HOST_MACHINE)-linux-gnu

ifeq ($(MACHINE) $(wildcard $(GO) $(RUSTC)),$(HOST_MACHINE) $(GO) $(RUSTC))
programs: $(addprefix $(BUILD)/programs/,goroutines line_server panics marked_rust \
	function_exits_static)
endif

$(BUILD)/programs/list_exits: $(BUILD)/tests/programs/list_exits.o $(LIBRARY)
	$(call announce,LINK) $(LINK) -o $@ $^ $(PROJECT_LIBS)
