.PHONY: fuzz fuzzers

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_CFLAGS := -O2 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
FUZZ_BUILD := $(BUILD)/fuzz

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## Run each fuzz target for FUZZ_SECONDS under sanitizers (needs clang)

# The library must be instrumented too, so it is built again in a folder of its own.
fuzzers:
	$(MAKE) BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' \
	    $(FUZZ_TARGETS:%=$(FUZZ_BUILD)/%_fuzz)

$(BUILD)/%_fuzz: $(call objects,tests/fuzz/%_fuzz.c tests/fuzz/fuzz.c tests/support/http/transcript.c) \
                 $(LIBRARY)
	$(call announce,LINK)
	$(LINK) -fsanitize=fuzzer $^ $(LDLIBS) -o $@

fuzz-%: fuzzers
	sh tests/fuzz/run.sh $(FUZZ_BUILD) $* $(FUZZ_SECONDS)
