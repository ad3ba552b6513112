/* Searching the routes with another idea of which names are equal, such as a file system's. */
#include "server_private.h"

#include <limits.h>

typedef struct search {
    const oklo_router *router;
    oklo_alias_test *is_alias;
    const void *context;
} search;

/* Whether a route at or below `node` takes the rest of the path, with some name respelt.
 * NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the longest pattern. */
static bool is_covered(const search *wanted, const oklo_route_node *node, const char *rest,
                       bool respelt) {
    if (respelt && (*rest ? node->taking_the_rest : node->ending_here))
        return true;
    if (!*rest)
        return false;
    oklo_slice name = oklo_slice_make(rest + 1, strcspn(rest + 1, "/"));
    rest = name.data + name.size;
    for (size_t i = 0; i < wanted->router->bucket_count; i++) {
        for (oklo_route_node *child = wanted->router->buckets[i]; child;
             child = child->next_in_bucket) {
            char other[PATH_MAX];
            if (child->parent != node || oklo_http_decode(child->segment, other, sizeof other) < 0)
                continue;
            bool is_exact = oklo_slice_is(name, other);
            if ((is_exact || wanted->is_alias(name, other, wanted->context)) &&
                is_covered(wanted, child, rest, respelt || !is_exact))
                return true;
        }
    }
    return node->parameter && is_covered(wanted, node->parameter, rest, respelt);
}

bool oklo_request_has_alias_route(const oklo_http_request *request, const char *path,
                                  oklo_alias_test *is_alias, const void *context) {
    const oklo_router *router = &oklo_exchange_of(request)->server->router;
    return is_covered(&(search){router, is_alias, context}, &router->root, path, false);
}
