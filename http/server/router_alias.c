/* Searching the routes with another idea of which names are equal, such as a file system's. */
#include "server_private.h"

typedef struct search {
    oklo_slice method;
    oklo_alias_test *is_alias;
    const void *context;
} search;

/* It tries the children in the router's own order, but any alias that leads to a route comes first.
 * NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the longest pattern. */
static const oklo_route *match(const search *wanted, const oklo_route_node *node,
                               const char *path) {
    if (!*path)
        return oklo_router_pick(node->ending_here, wanted->method);
    oklo_slice name = oklo_slice_make(path + 1, strcspn(path + 1, "/"));
    const char *rest = name.data + name.size;
    const oklo_route *route = NULL;
    for (const oklo_route_node *child = node->literals; child; child = child->next_sibling) {
        if (oklo_slice_equals(name, child->name)) {
            route = match(wanted, child, rest);
        } else if (wanted->is_alias(name, child->name, wanted->context)) {
            const oklo_route *by_alias = match(wanted, child, rest);
            if (by_alias)
                return by_alias;
        }
    }
    if (!route && node->parameter && name.size)
        route = match(wanted, node->parameter, rest);
    return route ? route : oklo_router_pick(node->taking_the_rest, wanted->method);
}

const char *oklo_request_route_for(const oklo_http_request *request, const char *path,
                                   oklo_alias_test *is_alias, const void *context) {
    const oklo_route *route = match(&(search){request->head->method, is_alias, context},
                                    &oklo_exchange_of(request)->server->router.root, path);
    return route ? route->pattern : NULL;
}

bool oklo_request_guard_as(oklo_http_request *request, oklo_slice path) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    return exchange->server->guards && exchange->server->guard_as(exchange, path);
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the longest pattern. */
static bool has_routes_beneath(const oklo_route_node *node, const char *path) {
    if (!*path)
        return node->literals || node->parameter || node->taking_the_rest;
    oklo_slice name = oklo_slice_make(path + 1, strcspn(path + 1, "/"));
    const char *rest = name.data + name.size;
    for (const oklo_route_node *child = node->literals; child; child = child->next_sibling)
        if (oklo_slice_equals(name, child->name) && has_routes_beneath(child, rest))
            return true;
    return *rest && node->parameter && has_routes_beneath(node->parameter, rest);
}

bool oklo_request_has_routes_beneath(const oklo_http_request *request, const char *path) {
    return has_routes_beneath(&oklo_exchange_of(request)->server->router.root, path);
}
