#include "unreliable_link.h"

#include "../net/network.h"
#include "simulation.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MAX_LINKS = 4, MAX_CONNECTIONS = 128, MAX_PIECE = 64 * 1024 };

/* The awkward transport says "hello", and expects one byte. */
enum { SURPLUS_GREETING = 4 };

/* One direction of a connection. Its bytes wait in the kernel until they have been passed on. */
typedef struct flow {
    int from, to;
    size_t to_skip;
    size_t fault_after; /* It breaks after this many more bytes, or at this moment. */
    oklo_time fault_at;
    oklo_time resume_at;
    bool discards, ends_in_reset, ended;
} flow;

typedef struct connection {
    size_t number;
    flow up, down;
} connection;

static unreliable_link links[MAX_LINKS];
static connection connections[MAX_CONNECTIONS];
static size_t link_count, connection_count, connections_made;
static bool moved;

/* ---- Faults ---- */

static void reset(int fd) {
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(fd);
}

/* These return false if the connection is to be reset. */
static bool break_flow(flow *self, const connection *owner) {
    bool is_up = self == &owner->up;
    self->fault_after = SIZE_MAX;
    self->fault_at = OKLO_NEVER;
    if (one_in(5)) {
        happened("link stalled", owner->number);
        self->resume_at = simulation.now + (1 + random_below(80)) * OKLO_SECOND;
        return true;
    }
    if (one_in(2)) {
        happened(is_up ? "link reset going up" : "link reset going down", owner->number);
        return false;
    }
    happened(is_up ? "link half-closed going up" : "link half-closed going down", owner->number);
    shutdown(self->to, SHUT_WR);
    self->discards = true;
    return true;
}

/* A reset that follows the last byte loses nothing, so even a gentle link may send one. It does so
 * only where the kernel can tell that the byte has arrived. */
static bool end_flow(flow *self, const connection *owner) {
    int unsent;
    if (self->ends_in_reset && !owner->up.ended && ioctl(self->to, TIOCOUTQ, &unsent) == 0) {
        if (!unsent)
            happened("link reset after the last byte", owner->number);
        return unsent;
    }
    shutdown(self->to, SHUT_WR);
    self->ended = true;
    return true;
}

/* ---- Carrying ---- */

static size_t next_piece_size(const flow *self) {
    size_t size = one_in(2) ? MAX_PIECE : random_size(MAX_PIECE);
    if (self->to_skip)
        return 1;
    return size < self->fault_after ? size : self->fault_after;
}

/* Returns how many of the bytes are done with. */
static size_t pass_on(flow *self, const char *data, size_t size) {
    if (self->to_skip) {
        self->to_skip -= size;
        return size;
    }
    ssize_t sent = self->discards ? (ssize_t)size : send(self->to, data, size, MSG_NOSIGNAL);
    if (sent >= 0)
        return (size_t)sent;
    self->discards = errno != EAGAIN; /* What the receiver said before it left still goes back. */
    return 0;
}

static bool move_flow(flow *self, const connection *owner) {
    static char piece[MAX_PIECE];
    if (self->ended || simulation.now < self->resume_at)
        return true;
    if (!self->fault_after || simulation.now >= self->fault_at)
        return break_flow(self, owner);
    ssize_t size = recv(self->from, piece, next_piece_size(self), MSG_PEEK);
    if (size < 0)
        return errno == EAGAIN;
    if (size == 0)
        return end_flow(self, owner);
    size_t used = pass_on(self, piece, (size_t)size);
    if (!used)
        return true;
    expect(recv(self->from, piece, used, 0) == (ssize_t)used, "the link lost its place");
    self->fault_after -= used;
    moved = true;
    if (one_in(8)) {
        happened("link delayed", owner->number);
        self->resume_at = random_moment(30);
    }
    return true;
}

/* Returns whether it is still open. */
static bool move_connection(connection *self) {
    if (!move_flow(&self->up, self) || !move_flow(&self->down, self)) {
        reset(self->up.from);
        reset(self->up.to);
        return false;
    }
    if (!self->up.ended || !self->down.ended)
        return true;
    close(self->up.from);
    close(self->up.to);
    return false;
}

/* ---- Connecting ---- */

static flow make_flow(const unreliable_link *link, int from, int to) {
    bool rough = simulation.weather == ROUGH;
    assert_ok(fcntl(from, F_SETFL, O_NONBLOCK));
    setsockopt(from, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    flow made = {.from = from, .to = to, .to_skip = link->greets ? SURPLUS_GREETING : 0};
    made.fault_after = rough && one_in(4) ? random_size(400000) : SIZE_MAX;
    made.fault_at = rough && one_in(6) ? random_moment(500) : OKLO_NEVER;
    return made;
}

static void connect_onward(const unreliable_link *link, int client) {
    oklo_address address;
    assert_ok(oklo_address_parse(&address, "127.0.0.1", link->target));
    int server = socket(AF_INET, SOCK_STREAM, 0);
    small_buffers.configure(server, &address, NULL);
    expect(connect(server, &address.as.any, address.size) == 0, "the link cannot connect");
    expect(connection_count < MAX_CONNECTIONS, "connections pile up");
    connection *made = &connections[connection_count++];
    made->number = ++connections_made;
    made->up = make_flow(link, client, server);
    made->down = make_flow(link, server, client);
    made->down.ends_in_reset = one_in(2);
    happened("link connected", made->number);
}

static void accept_clients(const unreliable_link *link) {
    struct pollfd listener = {.fd = link->listener, .events = POLLIN};
    for (int client;
         poll(&listener, 1, 0) > 0 && (client = accept(listener.fd, NULL, NULL)) >= 0;) {
        if (link->target)
            connect_onward(link, client);
        else
            reset(client);
    }
}

unreliable_link *unreliable_link_open(bool greets) {
    expect(link_count < MAX_LINKS, "there are too many links");
    unreliable_link *link = &links[link_count++];
    *link = (unreliable_link){.greets = greets};
    link->listener = network_listen("127.0.0.1", &link->port, MAX_CONNECTIONS);
    assert_ok(fcntl(link->listener, F_SETFL, O_NONBLOCK));
    small_buffers.configure(link->listener, NULL, NULL);
    return link;
}

bool unreliable_links_move(void) {
    moved = false;
    for (size_t i = 0; i < link_count; i++)
        accept_clients(&links[i]);
    for (size_t i = connection_count; i-- > 0;)
        if (!move_connection(&connections[i]))
            connections[i] = connections[--connection_count];
    return moved;
}

size_t unreliable_links_connections(void) {
    return connection_count;
}

void unreliable_links_close(void) {
    for (size_t i = 0; i < connection_count; i++) {
        reset(connections[i].up.from);
        reset(connections[i].up.to);
    }
    for (size_t i = 0; i < link_count; i++)
        close(links[i].listener);
    link_count = connection_count = connections_made = 0;
}
