.PHONY: deps test test-programs coverage interop tls-test packaging released

PYTHON ?= python3

# Expanded only when a test is built, and so after `deps`.
CHECK_CFLAGS ?= $(shell pkg-config --cflags check 2>/dev/null)
CHECK_LIBS ?= $(shell pkg-config --libs check 2>/dev/null)

TEST_SOURCES := $(sort $(shell find tests -name '*_test.c'))
ifneq ($(OPENSSL),1)
TEST_SOURCES := $(filter-out tests/net/openssl/%,$(TEST_SOURCES))
endif
TESTS := $(TEST_SOURCES:%.c=$(BUILD)/%)
TEST_SUPPORT := $(BUILD)/lib/libtest.a
TEST_SUPPORT_OBJECTS := $(call objects,$(TEST_SUPPORT_SOURCES))

# `make test SUITES='timer net/'` keeps the suites whose paths contain one of the words.
SUITES ?= _test
CHOSEN_TESTS := $(sort $(foreach source,$(TEST_SOURCES),$(foreach word,$(SUITES),\
                $(if $(findstring $(word),$(source)),$(BUILD)/$(source:.c=)))))

LINUX := $(findstring linux,$(MACHINE))

# The amalgamation is one object, in which no backend can be replaced.
ifneq ($(if $(AMALGAMATED),,$(LINUX)),)
BACKENDS ?= epoll poll kqueue
# With these ahead of the library, the shipped kqueue backend runs on the emulation.
KQUEUE_FLAGS := -DOKLO_HAVE_KQUEUE -Itests/kqueue
KQUEUE_OBJECTS := $(BUILD)/obj/kqueue/backend.o $(BUILD)/obj/kqueue/kqueue.o \
                  $(call objects,$(filter-out %_test.c,$(wildcard tests/kqueue/*.c)))
# Each call that tests/kqueue/habits.c stands in front of.
KQUEUE_WRAPS := $(shell awk -F', ' '/^WRAP/ { print "-Wl,--wrap=" $$2 }' tests/kqueue/habits.c) \
                $(addprefix -Xlinker --wrap=,openat64 __setsockopt64 __sendmsg64 __ioctl_time64)
else
BACKENDS ?= $(if $(LINUX),epoll,kqueue) poll
TESTS := $(filter-out $(BUILD)/tests/kqueue/%,$(TESTS))
CHOSEN_TESTS := $(filter $(TESTS),$(CHOSEN_TESTS))
endif

deps: ## Install Check, the test framework, if it is missing
	sh tests/install-check.sh

# The order holds under -j too.
.PHONY: have-check
have-check: $(filter deps,$(MAKECMDGOALS))
	test -n '$(CHECK_LIBS)' || { echo 'The tests need Check: run `make deps`.' >&2; exit 1; }
$(TEST_SUPPORT_OBJECTS) $(call objects,$(TEST_SOURCES)): | have-check

$(BUILD)/obj/tests/%: INCLUDES = $(CHECK_CFLAGS)
$(BUILD)/obj/tests/kqueue/%: INCLUDES = $(CHECK_CFLAGS) $(KQUEUE_FLAGS)
$(BUILD)/obj/tests/programs/%: INCLUDES = $(CHECK_CFLAGS) $(HAVE_OPENSSL)
$(BUILD)/obj/kqueue/%: INCLUDES = $(KQUEUE_FLAGS)

$(BUILD)/obj/kqueue/%.o: reactor/backend/%.c $(BUILD)/settings
	$(call announce,CC)
	$(COMPILE) -c $< -o $@

$(TEST_SUPPORT): $(TEST_SUPPORT_OBJECTS)

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(KQUEUE_OBJECTS) $(TEST_SUPPORT) $(LIBRARY)
	$(call announce,LINK)
	$(LINK) $^ $(KQUEUE_WRAPS) $(CHECK_LIBS) $(PEER_LIBS) $(LDLIBS) -o $@

OPENSSL_TEST_SUPPORT := $(call objects,tests/net/openssl/certificates.c)
$(OPENSSL_TEST_SUPPORT): | have-check
$(BUILD)/obj/tests/net/openssl/%: INCLUDES = $(CHECK_CFLAGS) $(OPENSSL_CFLAGS)
$(foreach test,$(filter $(BUILD)/tests/net/openssl/%,$(TESTS)),$(eval $(call executable,$(test),\
    $(test:$(BUILD)/%=$(BUILD)/obj/%.o) $(OPENSSL_TEST_SUPPORT) $(KQUEUE_OBJECTS) $(TEST_SUPPORT) \
    $(OPENSSL_LIBRARY) $(LIBRARY),$$(KQUEUE_WRAPS) $$(CHECK_LIBS) $(OPENSSL_LIBS))))

# Tests run the programs in bin/, but on kqueue the copies in kqueue-bin/, which have the emulation.
$(foreach path,$(PROGRAM_PATHS),$(eval $(call executable,$(BUILD)/kqueue-bin/$(notdir $(path)),\
    $(KQUEUE_OBJECTS) $(call program_inputs,$(path)),$$(KQUEUE_WRAPS))))
ifneq ($(filter kqueue,$(BACKENDS)),)
test-programs: $(PROGRAMS:$(BUILD)/bin/%=$(BUILD)/kqueue-bin/%)
endif
test-programs: all $(CHOSEN_TESTS)

test: test-programs ## Run every suite on every backend
	sh tests/run.sh $(BUILD) '$(BACKENDS)' $(CHOSEN_TESTS)

coverage: ## Run the tests, and print the share of lines that they reach in each folder
	mkdir -p $(BUILD)/coverage && find $(BUILD)/coverage -name '*.gcda' -exec rm {} +
	$(MAKE) test BUILD=$(BUILD)/coverage CC=gcc CFLAGS='-O0 --coverage -fprofile-update=atomic'
	sh tests/coverage.sh $(BUILD)/coverage

# ---- Real peers ----

LIBUV_HOST := $(BUILD)/tests/interop/libuv_host
$(LIBUV_HOST): PEER_LIBS = -luv
interop: $(patsubst %.c,$(BUILD)/%,$(wildcard tests/interop/*_driver.c))

TLS_UPLOADER := $(BUILD)/tests/interop/tls_uploader
TLS_CLIENTS := $(TLS_UPLOADER) $(BUILD)/tests/interop/websocket_client
$(foreach client,$(TLS_CLIENTS),$(eval $(call executable,$(client),\
    $(call program_inputs,$(client:$(BUILD)/%=%)),$(OPENSSL_LIBS))))
interop: $(TLS_CLIENTS)

tls-test: all $(TLS_UPLOADER) ## Test the programs' https against curl, Python, openssl and nginx
	OKLO_BIN=$(BUILD)/bin $(PYTHON) -B tests/interop/tls_test.py

# One at a time, since several put a server under load.
interop: all $(LIBUV_HOST) ## Test against curl, wrk, Node, nginx, HAProxy and other real peers
	JOBS=1 PYTHON='$(PYTHON)' sh tests/run.sh $(BUILD) $(firstword $(BACKENDS)) \
	    $(LIBUV_HOST) $(sort $(wildcard tests/interop/*_test.py))

# ---- Packaging ----

packaging: dist ## Install and link the last commit as a user would
	bash tests/packaging/check.sh $(BUILD)/oklo-$(VERSION).tar.gz $(VERSION)
	OKLO_TARBALL=$(BUILD)/oklo-$(VERSION).tar.gz PYTHONPATH=tests/interop \
	    $(PYTHON) -B tests/packaging/manual_test.py

released: $(LIBRARY) $(MAIN_PROGRAMS:%=$(BUILD)/bin/%) ## Build the last release's programs against this tree
	rm -rf $(BUILD)/released
	$(MAKE) --no-print-directory install DESTDIR= PREFIX=$(BUILD)/released
	CC='$(CC)' bash tests/packaging/released.sh $(BUILD)/released
