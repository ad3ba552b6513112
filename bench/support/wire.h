/* What programs/load.c speaks through. Linked with support/wire.c it is `load`, and with tls/wire.c
 * it is `load-tls`. */
#ifndef OKLO_BENCH_SUPPORT_WIRE_H
#define OKLO_BENCH_SUPPORT_WIRE_H

#include <stdbool.h>
#include <sys/types.h>

typedef struct wire {
    int fd;
    void *session; /* It outlasts a connection, so that the next can resume it. */
} wire;

/* Borrows a connected socket. With `resume`, the server must resume the wire's last session. */
void wire_open(wire *self, int fd, bool resume);
void wire_close(wire *self);

/* Goes on with any handshake. If that is not done, call it again once the socket is readable. */
bool wire_is_ready(wire *self);

/* As send and recv. */
ssize_t wire_send(wire *self, const void *data, size_t size);
ssize_t wire_receive(wire *self, void *data, size_t size);

#endif
