# The OpenSSL transport. OPENSSL is 1 where pkg-config finds OpenSSL 3 and the compiler can link it,
# which a cross compiler may not.

OPENSSL_CFLAGS ?= $(shell pkg-config --cflags openssl 2>/dev/null)
OPENSSL_LIBS ?= $(shell pkg-config --libs 'openssl >= 3' 2>/dev/null)
OPENSSL_CFLAGS := $(OPENSSL_CFLAGS)
OPENSSL_LIBS := $(OPENSSL_LIBS)
ifndef OPENSSL
OPENSSL := $(if $(OPENSSL_LIBS),$(shell probe=$$(mktemp) && \
    echo 'int main(void) { return !TLS_method(); }' | $(CC) $(CPPFLAGS) $(OPENSSL_CFLAGS) \
    -include openssl/ssl.h -x c - $(LDFLAGS) $(OPENSSL_LIBS) -o "$$probe" 2>/dev/null && \
    echo 1 || echo 0; rm -f "$$probe"),0)
endif

OPENSSL_SOURCES := $(wildcard net/openssl/*.c)

ifeq ($(OPENSSL),1)
OPENSSL_LIBRARY := $(BUILD)/lib/liboklo-openssl.a
all lib: $(OPENSSL_LIBRARY)
$(OPENSSL_LIBRARY): $(call members,oklo-openssl,$(OPENSSL_SOURCES))
else
OPENSSL_CFLAGS :=
OPENSSL_LIBS :=
endif

$(BUILD)/obj/net/openssl/%: INCLUDES = $(OPENSSL_CFLAGS)
$(BUILD)/obj/net/openssl/%: VISIBILITY := -fvisibility=hidden
