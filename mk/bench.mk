# "make bench [ONLY='loop syscall'] [ROUNDS=N]"; docs/performance.md describes it.
.PHONY: bench

bench:
	@scripts/install-packages bench
	@$(MAKE) --no-print-directory -j$$(nproc) rig
	@$(RIG) -m bench $(ONLY) $(if $(ROUNDS),--rounds $(ROUNDS))

# "make soak [MINUTES=20]": the memory of `watch` under process churn.
.PHONY: soak

soak: all $(BUILD)/programs/watch_subject
	@$(RIG) -m bench.soak $(MINUTES)
