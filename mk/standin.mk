# The stand-in RDMA device: one library under the names of those that it replaces.
STANDIN := $(BUILD)/standin
STANDIN_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/standin/*.c))

$(STANDIN_OBJECTS): PROJECT_CFLAGS += -fPIC

$(STANDIN)/libibverbs.so.1: $(STANDIN_OBJECTS) tests/standin/symbols.map
	$(call announce,LINK) $(LINK) -shared -Wl,-Bsymbolic,-z,defs -o $@ $(STANDIN_OBJECTS) \
		-Wl,--version-script=tests/standin/symbols.map && \
		for name in rdmacm efa mlx5 hns; do ln -sf $(@F) $(@D)/lib$$name.so.1; done

ifeq ($(BUILD),$(BUILD:%/arm64=))
programs: $(STANDIN)/libibverbs.so.1
endif
