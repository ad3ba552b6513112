# What is generated for other projects: the amalgamation, CMake's package and the tarball.
.PHONY: amalgamation dist dist-files

AWK ?= awk
TEMPLATES := .ci/package

AMALGAMATION := $(addprefix $(BUILD)/amalgamation/,oklo.h oklo.c oklo-openssl.c)
amalgamation: $(AMALGAMATION) ## Join the library into oklo.c and oklo.h, in build/amalgamation

$(BUILD)/amalgamation/oklo.h: JOINED := $(PUBLIC_HEADERS)
$(BUILD)/amalgamation/oklo.c: JOINED := $(LIBRARY_SOURCES)
$(BUILD)/amalgamation/oklo-openssl.c: JOINED := $(OPENSSL_SOURCES)
$(AMALGAMATION): $(TEMPLATES)/amalgamate.awk $(wildcard $(LIBRARY_DIRS:=/*.[ch])) \
                 $(filter %.inc,$(GENERATED)) $(BUILD)/archived
	$(call announce,JOIN)
	LC_ALL=C $(AWK) -f $< -v version=$(VERSION) -v embedded=$(BUILD)/include $(sort $(JOINED)) >$@

$(BUILD)/obj/amalgamation/%.o: $(BUILD)/amalgamation/%.c $(AMALGAMATION) $(BUILD)/settings
	$(call announce,CC)
	$(COMPILE) $(OPENSSL_CFLAGS) -fvisibility=hidden -c $< -o $@

$(BUILD)/package/%: $(TEMPLATES)/%.in reactor/version.h $(BUILD)/settings
	$(call announce,FILL)
	sed 's/@VERSION@/$(VERSION)/; s/@DROP_UNUSED@/$(DROP_UNUSED)/' $< >$@

dist: $(BUILD)/oklo-$(VERSION).tar.gz ## Make a source tarball of the last commit
$(BUILD)/oklo-$(VERSION).tar.gz: FORCE
	$(call announce,TAR)
	MAKE='$(MAKE)' sh $(TEMPLATES)/dist.sh oklo-$(VERSION) $@

# What the tarball holds besides the commit.
dist-files: $(AMALGAMATION) $(BUILD)/package/CMakeLists.txt $(BUILD)/package/meson.build
	mkdir -p $(BUILD)/dist/amalgamation
	cp $(AMALGAMATION) $(BUILD)/dist/amalgamation
	cp $(filter-out $(AMALGAMATION),$^) $(BUILD)/dist
	$(call install_headers,$(PUBLIC_HEADERS),$(BUILD)/dist)
