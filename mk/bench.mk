# "make bench [ONLY='loop syscall'] [ROUNDS=N]"; docs/performance.md describes it.
.PHONY: bench

bench:
	@scripts/install-packages bench
	@$(MAKE) --no-print-directory -j$$(nproc) rig
	@$(RIG) -m bench $(ONLY) $(if $(ROUNDS),--rounds $(ROUNDS))

# "make soak [MINUTES=20]": the memory of `watch` with each source, under load.
.PHONY: soak

soak:
	@scripts/install-packages bench
	@$(MAKE) --no-print-directory -j$$(nproc) rig
	@$(RIG) -m bench.soak $(MINUTES)

PROBE := tests/bench/probe/probe

programs: $(BUILD)/programs/probe

$(BUILD)/programs/probe: $(BUILD)/$(PROBE).o
	$(call announce,LINK) $(LINK) -o $@ $^ $(shell $(PKG_CONFIG) --libs libbpf)

$(BUILD)/$(PROBE).o $(BUILD)/lint/$(PROBE).c.tidy: $(BUILD)/generated/probe.skel.h

$(BUILD)/generated/probe.skel.h: $(BUILD)/$(PROBE).bpf.o
	$(call announce,SKEL) $(BPFTOOL) gen skeleton $< name probe_bpf > $@

$(BUILD)/programs/syscall_loop: PROGRAM_FLAGS += -Iuser

-include $(wildcard $(BUILD)/$(PROBE)*.d)
