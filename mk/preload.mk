# Each folder of user/preload/ is a library that whylat preloads: NAME/ gives libwhylat-NAME.so.
PRELOAD_NAMES := $(sort $(notdir $(patsubst %/,%,$(dir $(wildcard user/preload/*/*.c)))))
PRELOADED := $(PRELOAD_NAMES:%=$(BUILD)/libwhylat-%.so)

all: $(PRELOADED)

$(BUILD)/user/preload/%.o: PROJECT_CFLAGS += -fPIC -fvisibility=hidden -ftls-model=initial-exec

$(BUILD)/user/preload/fine_clock.o: user/base/fine_clock.c | toolchain
	$(call announce,CC) $(COMPILE) -c -o $@ $<

preload_objects_of = $(patsubst %.c,$(BUILD)/%.o,$(wildcard user/preload/$(1)/*.c)) \
	$(BUILD)/user/preload/fine_clock.o

# NAME/symbols.map, if there is one, gives the symbols their versions.
$(PRELOADED): $(BUILD)/libwhylat-%.so: $$(call preload_objects_of,$$*) \
		$$(wildcard user/preload/$$*/symbols.map)
	$(call announce,LINK) $(LINK) -shared -Wl,-z,now,-z,defs -o $@ $(filter %.o,$^) \
		$(patsubst %,-Xlinker --version-script=%,$(filter %.map,$^)) -ldl

-include $(wildcard $(BUILD)/user/preload/*.d $(BUILD)/user/preload/*/*.d)
