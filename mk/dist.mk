# The portable tarball, and the rpm and the container image made from it; see docs/install.md.
ifneq ($(origin ARCH),command line)
ARCH := $(shell uname -m)
endif
DIST_ARCH := $(patsubst amd64,x86_64,$(patsubst x86-64,x86_64,$(patsubst arm64,aarch64,$(ARCH))))
DIST_NAME := whylat-$(VERSION)-$(DIST_ARCH)
DIST := $(BUILD)/dist
# Objects are kept apart for each sysroot, since its files may be older than they are.
DIST_WORK = $(BUILD)/portable/$(notdir $(SYSROOT))

.PHONY: dist dist-with-sysroot rpm image dist-sources

dist:
	@scripts/install-packages dist
	@sysroot=$$(scripts/dist-sysroot '$(DIST_ARCH)') && \
		$(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc)) \
		dist-with-sysroot SYSROOT=$$sysroot

dist-with-sysroot:
	@rm -rf $(DIST_WORK)/$(DIST_NAME) $(DIST_WORK)/staged $(DIST_WORK)/whylat
	@$(MAKE) --no-print-directory --assume-old=toolchain install BUILD=$(DIST_WORK) \
		DESTDIR=$(DIST_WORK)/staged PREFIX=/usr/local \
		CC='$(DIST_ARCH)-linux-gnu-gcc $(LIBRARIES:%=-L%) $(shell cat $(SYSROOT)/flags)' \
		AR=$(DIST_ARCH)-linux-gnu-ar CFLAGS='-O2 -fstack-protector-strong' CPPFLAGS= \
		LDFLAGS='-Wl,--gc-sections,--as-needed,-z,relro,-z,now -static-libgcc' \
		PROJECT_LIBS='-Wl,--start-group @$(SYSROOT)/libraries -lsupc++ -Wl,--end-group \
		-lm -ldl -lrt'
	@mv $(DIST_WORK)/staged/usr/local $(DIST_WORK)/$(DIST_NAME)
	@scripts/pack-tarball $(DIST_WORK)/$(DIST_NAME) $(SYSROOT) $(DIST)

rpm image: dist
	@scripts/pack-$@ $(DIST)/$(DIST_NAME).tar.gz

dist-sources: dist
	@scripts/pack-sources $(DIST)/$(DIST_NAME).tar.gz
