/* A transport that changes no byte, but is as awkward as the contract allows. Its handshake sends
 * "hello" and waits for one byte, and its farewell is "bye". */
#ifndef OKLO_TESTS_SUPPORT_NET_AWKWARD_TRANSPORT_H
#define OKLO_TESTS_SUPPORT_NET_AWKWARD_TRANSPORT_H

#include <oklo/net/transport.h>

typedef struct awkward_settings {
    size_t most; /* Bytes for each read or write; every second one gives -EAGAIN. 0: no limit. */
    int open_error, handshake_error, read_error, write_error, shutdown_error;

    const char *host;
    int opens, closes, writes;
    uint64_t bytes_read, bytes_written;
} awkward_settings;

extern awkward_settings awkward;
extern const oklo_transport awkward_transport;

#endif
