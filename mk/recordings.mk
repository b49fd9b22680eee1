# Chunk checksums.
PACKAGES += zlib

# The Perfetto trace format.
$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: user/output/perfetto/%.proto
	$(call announce,PROTO) protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/%.pb-c.o: $(BUILD)/generated/%.pb-c.c
	$(call announce,CC) $(COMPILE) -c -o $@ $<

$(BUILD)/user/output/perfetto/perfetto_packets.o: $(BUILD)/generated/perfetto.pb-c.h
$(LIBRARY): $(BUILD)/generated/perfetto.pb-c.o

# Each input goes through every reader and every format.
ifneq ($(origin FUZZ_RUNS),command line)
run-fuzzer-recording: FUZZ_RUNS = 1000
endif
