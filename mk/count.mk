# The subjects of the tests of `count`.
FREESTANDING := -static -nostdlib -ffreestanding -fno-stack-protector -fno-pie -no-pie

$(BUILD)/programs/count_exact: PROGRAM_FLAGS += $(FREESTANDING)

$(BUILD)/programs/count_edges: $(LIBRARY)
$(BUILD)/programs/count_edges: PROGRAM_FLAGS += -Iuser $(LIBRARY) $(PROJECT_LIBS)

ifeq ($(MACHINE),x86_64)
programs: $(BUILD)/programs/count_exact32

$(BUILD)/programs/count_exact32: tests/programs/count_exact.c
	$(call announce,CC) $(CC) -m32 -O2 $(WARNINGS) $(FREESTANDING) -o $@ $<
endif
