# The subjects of the tests of advice.
$(BUILD)/programs/advised_loop $(BUILD)/programs/bystander: PROGRAM_FLAGS += -Iuser
