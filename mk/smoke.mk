# One job for each command. It needs only pytest, of any version, so it runs on any system.
.PHONY: smoke

smoke: all $(BUILD)/programs/marked_loop
	@PYTHONPATH=tests:tests/live:tests/release WHYLAT_BUILD=$(abspath $(BUILD)) $(PYTHON) \
		-m pytest -W ignore::pytest.PytestConfigWarning tests/release/test_smoke.py
