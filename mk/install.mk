# Installation and the Debian package; docs/install.md describes them.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
# The program looks for these from its own place.
PRELOADDIR := $(dir $(BINDIR))lib/whylat
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
BASH_COMPLETION_DIR ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions

MAN_PAGES := $(patsubst docs/man/%.scd,$(BUILD)/man/%,$(wildcard docs/man/*.1.scd))
# EL has scdoc only in EPEL, which not every site allows.
ifeq ($(filter install,$(MAKECMDGOALS))$(shell command -v scdoc),install)
MAN_PAGES :=
$(warning The man pages are left out, since scdoc is not installed)
endif
PUBLIC_HEADERS := $(wildcard include/whylat/*.h)
CONTRIB := $(shell find contrib -type f ! -name "*.pyc" -printf '%P\n' 2>/dev/null)
UNITS := $(filter %.service,$(CONTRIB))
SHARED_FILES := $(filter-out $(UNITS),$(CONTRIB))
MANUAL := README.md $(wildcard docs/*.md)

.PHONY: man install uninstall deb release-check

$(BUILD)/man/%: docs/man/%.scd
	$(call announce,MAN) scdoc <$< >$@

man: $(MAN_PAGES)

# Both targets read this one list: $(1) is called with a mode, a source and its destination.
define for_each_installed
$(call $(1),755,$(BUILD)/whylat,$(BINDIR)/whylat)
$(call $(1),644,$(BUILD)/libwhylat-mark.so,$(LIBDIR)/libwhylat-mark.so)
$(foreach file,$(PRELOADED),$(call $(1),644,$(file),$(PRELOADDIR)/$(notdir $(file))))
$(foreach file,$(PUBLIC_HEADERS),$(call $(1),644,$(file),$(INCLUDEDIR)/whylat/$(notdir $(file))))
$(foreach file,$(MAN_PAGES),$(call $(1),644,$(file),$(MANDIR)/man1/$(notdir $(file))))
$(call $(1),644,packaging/completion/whylat.bash,$(BASH_COMPLETION_DIR)/whylat)
$(call $(1),644,packaging/completion/whylat.zsh,$(ZSH_COMPLETION_DIR)/_whylat)
$(foreach file,$(UNITS),$(call $(1),644,contrib/$(file),$(UNITDIR)/$(notdir $(file))))
$(foreach file,$(SHARED_FILES),$(call $(1),644,contrib/$(file),$(DATADIR)/whylat/$(file)))
$(foreach file,$(wildcard $(MANUAL)),$(call $(1),644,$(file),$(DATADIR)/doc/whylat/$(file)))
endef

define install_file
@install -D -m $(1) $(2) '$(DESTDIR)$(3)'

endef

define remove_file
@rm -f '$(DESTDIR)$(3)'

endef

install: all man
	$(call for_each_installed,install_file)
	@for unit in $(notdir $(UNITS)); do \
		sed -i 's|/usr/bin/whylat|$(BINDIR)/whylat|' '$(DESTDIR)$(UNITDIR)/'$$unit || exit; done
	@echo 'Installed $(DESTDIR)$(BINDIR)/whylat'

uninstall:
	$(call for_each_installed,remove_file)
	@for folder in '$(DESTDIR)$(dir $(PRELOADDIR))' \
		'$(DESTDIR)$(INCLUDEDIR)' '$(DESTDIR)$(DATADIR)' '$(DESTDIR)$(DATADIR)/doc'; do \
		[ ! -d "$$folder/whylat" ] || find "$$folder/whylat" -type d -empty -delete; done

DEB_ROOT := $(BUILD)/deb/debian/whylat

deb: all man
	@rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install DESTDIR=$(DEB_ROOT) PREFIX=/usr \
		UNITDIR=/lib/systemd/system ZSH_COMPLETION_DIR=/usr/share/zsh/vendor-completions >/dev/null
	@scripts/pack-deb $(VERSION) $(BUILD)/deb $(BUILD)

# Outside "make check", since it builds everything again, several times.
release-check:
	@scripts/install-packages release
	@$(MAKE) --no-print-directory -j$$(nproc) rig arm64
	@rm -rf $(DIST)
	@$(MAKE) --no-print-directory rpm image dist-sources ARCH=x86_64
	@$(MAKE) --no-print-directory rpm image ARCH=aarch64
	@$(RIG) -m pytest tests/release $(PYTEST_FLAGS)
