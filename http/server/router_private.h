/* The server's routes: a tree of path segments, whose edges are all in one hash table. */
#ifndef OKLO_HTTP_SERVER_ROUTER_PRIVATE_H
#define OKLO_HTTP_SERVER_ROUTER_PRIVATE_H

#include "../../net/buffer.h"
#include "extension_private.h"

typedef struct oklo_route {
    struct oklo_route *next; /* With the same pattern. */
    oklo_slice method;       /* Empty for any. */
    oklo_route_action action;
    bool is_literal; /* The pattern has no parameter and no "*". */
    char pattern[];
} oklo_route;

typedef struct oklo_route_node {
    struct oklo_route_node *parent, *next_in_bucket;
    struct oklo_route_node *parameter; /* The child for ":name". */
    oklo_route *ending_here, *taking_the_rest;
    size_t hash;
    oklo_slice segment;
} oklo_route_node;

/* Zeroed, it has no routes. */
typedef struct oklo_router {
    oklo_route_node root;
    oklo_route_node **buckets;
    size_t bucket_count, node_count;
} oklo_router;

int oklo_router_add(oklo_loop *loop, oklo_router *router, const char *method, const char *pattern,
                    oklo_route_action action);
void oklo_router_free(oklo_loop *loop, oklo_router *router);

/* NULL if there is none, or if the path is refused. */
const oklo_route *oklo_router_find(const oklo_router *router, const oklo_http_head *head);

/* Whether the path has a dot segment, or is a loose spelling of one that another route takes. */
bool oklo_router_refuses(const oklo_router *router, const oklo_http_head *head);

enum { OKLO_ALLOW_SIZE = 256 };

/* Lists the methods that the path has routes for, as the value of an Allow field. */
oklo_slice oklo_router_allowed(const oklo_router *router, oklo_slice path,
                               char text[OKLO_ALLOW_SIZE]);

#endif
