.PHONY: lint format lint-format lint-tidy lint-analyze lint-headers lint-scripts lint-docs lint-walls
.PHONY: extra-objects

source_files = $(sort $(shell find $(LAYERS) tests bench docs .ci -name '$(1)' 2>/dev/null))
C_SOURCES := $(call source_files,*.c)
C_HEADERS := $(call source_files,*.h)
FORMATTED = $(C_SOURCES) $(C_HEADERS) $(call source_files,*.cpp)
PYTHON_FILES = $(call source_files,*.py)

lint: lint-format lint-scripts lint-docs lint-walls lint-headers lint-tidy lint-analyze ## Run every static check

format: ## Lay out all C code
	clang-format -i $(FORMATTED)

lint-format:
	clang-format --dry-run --Werror $(FORMATTED)

lint-scripts:
	shellcheck .ci/run $(call source_files,*.sh)
	flake8 --max-line-length 100 $(PYTHON_FILES)
	mypy --strict --cache-dir $(BUILD)/mypy $(filter-out %_test.py,$(PYTHON_FILES))

lint-docs:
	$(PYTHON) -B .ci/check_docs.py $(PUBLIC_HEADERS)

lint-walls:
	$(PYTHON) -B .ci/check_walls.py

# With -Werror, checks for warnings in the C files that `make test` does not build.
extra-objects: $(call objects,$(filter-out $(LIBRARY_SOURCES) $(TEST_SOURCES) tests/support/% \
               $(PROGRAM_PATHS:=.c) $(PROGRAM_PATHS:=/%),$(C_SOURCES)))

STANDARDS := c99 c11 c2x c++11 c++14 c++17 c++20

# The checks below leave a stamp beside the object, and so see the same flags as it does.
lint-headers: $(PUBLIC_HEADERS:%=$(BUILD)/obj/%.alone) $(STANDARDS:%=$(BUILD)/obj/headers.%.checked)
lint-tidy: $(C_SOURCES:%=$(BUILD)/obj/%.tidy)
lint-analyze: $(patsubst %,$(BUILD)/obj/%.analyzed,$(filter-out tests/%,$(C_SOURCES)))

# With no feature macro, as a user's file may have none.
$(BUILD)/obj/%.h.alone: %.h $(PUBLIC_HEADERS) | $(GENERATED)
	$(call announce,ALONE)
	for compiler in '$(CC) -x c -std=c11 $(WARNINGS)' '$(CXX) -x c++ -std=c++11 -Wall -Wextra'; do \
	    printf '#include <oklo/%s>\nint main(void) { return 0; }\n' $< | \
	    $$compiler -Wpedantic -Werror -I$(BUILD)/include -fsyntax-only - || exit; done
	touch $@

$(BUILD)/obj/headers.%.checked: $(PUBLIC_HEADERS) | $(GENERATED)
	$(call announce,STD)
	for compiler in gcc clang; do printf '#include <oklo/%s>\n' $^ | \
	    $$compiler -x $(if $(findstring ++,$*),c++,c) -std=$* -pedantic-errors -Wall -Wextra -Werror \
	    -I$(BUILD)/include -fsyntax-only - || exit; done
	touch $@

# On Linux the kqueue backend is read against the emulation's header.
TIDY = clang-tidy --quiet $(1) $< -- $(LANGUAGE) $(KQUEUE_FLAGS) -fno-caret-diagnostics

$(BUILD)/obj/%.c.tidy: %.c $(C_HEADERS) .clang-tidy tests/.clang-tidy | $(GENERATED)
	$(call announce,TIDY)
	$(call TIDY) && touch $@

# Left out: the check that asks for Annex K, which no supported libc has, and the one that would
# reorder a struct's fields to save padding.
ANALYZER := -*,clang-analyzer-*,-*.DeprecatedOrUnsafeBufferHandling,-*.performance.Padding
$(BUILD)/obj/%.c.analyzed: %.c $(C_HEADERS) .clang-tidy | $(GENERATED)
	$(call announce,SCAN)
	$(call TIDY,--checks='$(ANALYZER)') && touch $@
