# The programs that the tests of "whylat profile" sample.
$(BUILD)/programs/split: $(BUILD)/programs/libsplit_linked.so
$(BUILD)/programs/split: private PROGRAM_FLAGS += -L$(@D) -lsplit_linked -Wl,-rpath,'$$ORIGIN'
# A watchpoint needs an address that is known beforehand.
$(BUILD)/programs/hot_spots: PROGRAM_FLAGS += -no-pie
