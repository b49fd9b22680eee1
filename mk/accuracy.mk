# Scores the verdicts against injected causes; docs/accuracy.md describes it.
INJECT := tests/accuracy/inject
INJECT_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %.bpf.c,$(wildcard $(INJECT)/*.c)))

.PHONY: accuracy diff-accuracy

accuracy:
	@scripts/install-packages accuracy
	@$(MAKE) --no-print-directory -j$$(nproc) rig
	@$(RIG) -m accuracy $(SCENARIOS)

# Both error rates of `whylat diff`; docs/diff.md describes it.
diff-accuracy: rig
	@$(RIG) -m accuracy.diffs $(FLAGS)

programs: $(BUILD)/programs/inject

$(BUILD)/programs/inject: $(INJECT_OBJECTS) $(LIBRARY)
	$(call announce,LINK) $(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs libbpf) -lm

$(BUILD)/$(INJECT)/hold.o $(BUILD)/lint/$(INJECT)/hold.c.tidy: \
	$(BUILD)/generated/hold.skel.h

$(BUILD)/generated/hold.skel.h: $(BUILD)/$(INJECT)/hold.bpf.o
	$(call announce,SKEL) $(BPFTOOL) gen skeleton $< name hold_bpf > $@

$(BUILD)/programs/troubled_loop: $(LIBRARY)
$(BUILD)/programs/troubled_loop: PROGRAM_FLAGS += -Iuser $(LIBRARY)
$(BUILD)/programs/liblate_receive.so: PROGRAM_FLAGS += -Iuser

-include $(wildcard $(BUILD)/$(INJECT)/*.d)
