.PHONY: cross libc-only qemu

ZIG ?= zig
CROSS_TARGETS ?= aarch64-macos x86_64-macos x86_64-freebsd x86_64-netbsd aarch64-linux-musl \
                 mips-linux-gnueabi
EMULATED := aarch64-linux-musl

# Only the target that is run is worth optimising.
cross: $(CROSS_TARGETS:%=cross-%) ## Compile and link for macOS, FreeBSD, NetBSD, musl and MIPS, with zig
cross-%: FORCE
	$(MAKE) --no-print-directory all BUILD=$(BUILD)/cross/$* \
	    CC='$(ZIG) cc -target $*' AR='$(ZIG) ar' \
	    CFLAGS='$(if $(filter $(EMULATED),$*),-O2,-O0) -g0 -fno-sanitize=undefined -Werror' \
	    $(BUILD)/cross/$*/whole-library $(BUILD)/cross/$*/compare-vectors \
	    $(BUILD)/cross/$*/two-files/app $(if $(findstring macos,$*),,libc-only)

# On macOS one library holds everything, so there is nothing to check.
libc-only: $(call objects,$(LIBRARY_SOURCES) $(PROGRAM_SUPPORT) \
           $(wildcard $(PROGRAM_PATHS:=.c) $(PROGRAM_PATHS:=/*.c)))
	bash .ci/libc-only.sh '$(CC)' $^

# A linker misses an absent function in code that it drops, so here all of the library is kept.
$(eval $(call executable,$(BUILD)/whole-library,\
    $(call objects,tests/packaging/loop_only.c $(LIBRARY_SOURCES)),-rdynamic))
$(BUILD)/whole-library: DROP_UNUSED := $(subst --gc,--no-gc,$(filter %-sections,$(DROP_UNUSED)))

$(eval $(call executable,$(BUILD)/compare-vectors,\
    $(call objects,tests/packaging/compare_vectors.c tests/support/net/vector_checks.c) $(LIBRARY)))

# In a folder that holds nothing else. The first flags only undo zig's slow defaults.
$(BUILD)/two-files/app: tests/packaging/consumer.c $(AMALGAMATION)
	$(call announce,CC)
	cp $(filter %/oklo.c %/oklo.h,$^) $(@D) && sed 's|<oklo/.*>|"oklo.h"|' $< >$@.c
	$(CC) -O0 -g0 -fno-sanitize=undefined -Wall -Wextra -Werror $@.c $(@D)/oklo.c -pthread -o $@

# Scripts in place of the programs let the interop tests run them emulated.
QEMU_BUILD := $(BUILD)/cross/qemu
qemu: cross-$(EMULATED) ## Run the NEON paths and the programs for aarch64 under qemu
	mkdir -p $(QEMU_BUILD)/bin
	for path in compare-vectors $(MAIN_PROGRAMS:%=bin/%); do \
	    printf '#!/bin/sh\nexec qemu-aarch64 "$${0%%%s}../$(EMULATED)/%s" "$$@"\n' $$path $$path \
	        >$(QEMU_BUILD)/$$path && chmod +x $(QEMU_BUILD)/$$path || exit; done
	JOBS=2 PYTHON='$(PYTHON)' sh tests/run.sh $(QEMU_BUILD) epoll $(QEMU_BUILD)/compare-vectors \
	    $(patsubst %,tests/interop/%_test.py,curl nginx wrk)
