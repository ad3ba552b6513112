/* The server's routes: a tree of path segments, whose edges are all in one hash table. */
#ifndef OKLO_HTTP_SERVER_ROUTER_PRIVATE_H
#define OKLO_HTTP_SERVER_ROUTER_PRIVATE_H

#include "../../reactor/support/table_private.h"
#include "extension_private.h"

typedef struct oklo_route {
    struct oklo_route *next; /* With the same pattern. */
    oklo_slice method;       /* Empty for any. */
    oklo_route_action action;
    bool is_literal; /* The pattern has no parameter and no "*". */
    char pattern[];
} oklo_route;

typedef struct oklo_route_node {
    oklo_table_entry entry; /* Its hash covers the whole path from the root. */
    struct oklo_route_node *parent, *next_sibling;
    struct oklo_route_node *literals;  /* The first of the children that have a fixed name. */
    struct oklo_route_node *parameter; /* The child for ":name". */
    oklo_route *ending_here, *taking_the_rest;
    oklo_slice name; /* Decoded. */
} oklo_route_node;

/* Zeroed, it has no routes. */
typedef struct oklo_router {
    oklo_route_node root;
    oklo_table literals;
} oklo_router;

/* ---- router.c ---- */

int oklo_router_add(oklo_loop *loop, oklo_router *router, const char *method, const char *pattern,
                    oklo_route_action action);
void oklo_router_free(oklo_loop *loop, oklo_router *router);

/* NULL if there is none, or if the path is refused. */
const oklo_route *oklo_router_find(const oklo_router *router, const oklo_http_head *head);

/* Whether the path has a dot segment, or is a loose spelling of one that another route takes. */
bool oklo_router_refuses(const oklo_router *router, const oklo_http_head *head);

/* The route for the method, among those of one pattern. Failing that, GET's serves HEAD, and one
 * for any method serves the rest. */
const oklo_route *oklo_router_pick(const oklo_route *routes, oklo_slice method);

enum { OKLO_ALLOW_SIZE = 256 };

/* Lists the methods that the path has routes for, as the value of an Allow field. */
oklo_slice oklo_router_allowed(const oklo_router *router, oklo_slice path,
                               char text[OKLO_ALLOW_SIZE]);

/* ---- router_pattern.c ---- */

/* Whether any request could match a route with this method, which may be NULL, and pattern. */
bool oklo_pattern_can_match(const char *method, const char *pattern);

/* Whether `pattern` wins over `wildcard`, which ends in "*", for a path that both match. */
bool oklo_pattern_is_more_specific(const char *pattern, const char *wildcard);

/* ---- router_path.c ---- */

/* The liberties that a file system or another server may take with a path, in any combination. */
enum {
    OKLO_DECODES_SLASH = 1,
    OKLO_SPLITS_AT_BACKSLASH = 2,
    OKLO_MERGES_SLASHES = 4,
    OKLO_DROPS_SUFFIX = 8, /* Of a segment, from ";" or NUL on. */
    OKLO_ALL_LIBERTIES = 15
};

/* Takes a separator and a segment off the front of a path, as a reader with those liberties would.
 */
oklo_slice oklo_path_take_loosely(oklo_slice *path, unsigned liberties);

/* Whether every reader finds the same segments in the path, and none of those begins with a dot. */
bool oklo_path_is_plain(oklo_slice path);

/* Whether any reader finds "." or ".." among its segments. */
bool oklo_path_has_dot_segment(oklo_slice path);

#endif
