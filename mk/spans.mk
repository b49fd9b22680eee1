# A test program that drives the span tracer itself.
$(BUILD)/programs/span_dump: $(LIBRARY)
$(BUILD)/programs/span_dump: private PROGRAM_FLAGS += $(PROJECT_CPPFLAGS) $(LIBRARY) $(PROJECT_LIBS)
