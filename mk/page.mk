# The script and style of the --html page, embedded in the binary.
PAGE := user/output/html/page
# Functions are hoisted, so the modules may come in any order as long as main.js is the last.
PAGE_SCRIPTS := $(sort $(filter-out %/main.js,$(wildcard $(PAGE)/*.js))) $(PAGE)/main.js
PAGE_STYLES := $(sort $(wildcard $(PAGE)/*.css))
as_c_bytes = od -An -v -tx1 | sed 's/ \(..\)/0x\1,/g'

# One inline script cannot import, so the modules are joined into one scope.
$(BUILD)/generated/page_script.inc: $(PAGE_SCRIPTS)
	$(call announce,EMBED) sed -e '/^import .*;$$/d' -e '/^import /,/;$$/d' -e 's/^export //' $^ | \
		$(as_c_bytes) > $@

$(BUILD)/generated/page_style.inc: $(PAGE_STYLES)
	$(call announce,EMBED) cat $^ | $(as_c_bytes) > $@

$(BUILD)/user/output/html/html_frame.o: $(BUILD)/generated/page_script.inc \
	$(BUILD)/generated/page_style.inc

.PHONY: lint-javascript
lint: lint-javascript
lint-javascript:
	@$(if $(filter %.js,$(LINTED)),NODE_PATH=/usr/share/nodejs eslint $(filter %.js,$(LINTED)))

$(BUILD)/programs/constructed_page: $(LIBRARY)
$(BUILD)/programs/constructed_page: PROGRAM_FLAGS += -Iuser $(LIBRARY) $(PROJECT_LIBS)

.PHONY: screenshot
screenshot: rig
	@$(RIG) -m rig.screenshot
