/* Socket addresses: IPv4, IPv6 and Unix. Nothing here looks a name up; see resolver.h. */
#ifndef OKLO_NET_ADDRESS_H
#define OKLO_NET_ADDRESS_H

#include "../reactor/error.h"

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

OKLO_BEGIN_DECLS

typedef struct oklo_address {
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    } as;
} oklo_address;

enum { OKLO_ADDRESS_TEXT_SIZE = 128, OKLO_HOST_SIZE = 256 };

/* `host` is "192.0.2.1", "2001:db8::1" with or without brackets, or "unix:PATH", which ignores the
 * port. An IPv6 address may end in a zone, which is an interface's name or number: "fe80::1%eth0".
 * Errors: OKLO_EADDRESS for anything else, such as a name; -ENAMETOOLONG for a long path. */
int oklo_address_parse(oklo_address *address, const char *host, uint16_t port);

/* Splits "name:80", "[::1]:80" or "unix:PATH" into a host and a port. Errors: OKLO_EADDRESS. */
int oklo_address_split(const char *text, char host[OKLO_HOST_SIZE], uint16_t *port);

/* Writes "192.0.2.1:80", "[2001:db8::1]:80" or "unix:PATH", and returns `text`. A peer chooses its
 * own path, so bytes in one that are not printable ASCII are written as '?'. */
const char *oklo_address_format(const oklo_address *address, char text[OKLO_ADDRESS_TEXT_SIZE]);

/* 0 for a Unix address. */
uint16_t oklo_address_port(const oklo_address *address);

/* The two ends of a socket. Errors: those of getsockname and getpeername. */
int oklo_address_of_socket(oklo_address *address, int fd);
int oklo_address_of_peer(oklo_address *address, int fd);

/* Sets options on a new socket before it is bound or connected. An error ends the attempt. */
typedef struct oklo_socket_hook {
    int (*configure)(int fd, const oklo_address *address, void *context);
    void *context;
} oklo_socket_hook;

OKLO_END_DECLS
#endif
