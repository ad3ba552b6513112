/* The wire in clear text. */
#include "wire.h"

#include "common.h"

#include <sys/socket.h>

void wire_open(wire *self, int fd, bool resume) {
    require(!resume, "no resumption without TLS");
    self->fd = fd;
}

void wire_close(wire *self) {
    (void)self;
}

bool wire_is_ready(wire *self) {
    (void)self;
    return true;
}

ssize_t wire_send(wire *self, const void *data, size_t size) {
    return send(self->fd, data, size, MSG_NOSIGNAL);
}

ssize_t wire_receive(wire *self, void *data, size_t size) {
    return recv(self->fd, data, size, 0);
}
