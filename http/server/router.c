/* The tree of routes: finding the one for a request, and adding to it. */
#include "router_private.h"

#include "../wire/syntax_private.h"

/* ---- The tree ---- */

/* A segment of a path. It is compared as decoded, so that no spelling avoids a route. */
typedef struct segment {
    oklo_slice text;
    uint64_t hash;
} segment;

/* Takes "/segment" off the front of a path. */
static OKLO_INLINE segment take_segment(oklo_slice *path, const oklo_route_node *parent) {
    const char *start = ++path->data;
    uint64_t hash = parent->entry.hash * 33 + '/';
    for (path->size--; path->size && path->data[0] != '/';)
        hash = hash * 33 + (uint64_t)oklo_http_take_byte(path);
    return (segment){oklo_slice_between(start, path->data), hash};
}

static OKLO_INLINE bool decodes_to(oklo_slice text, oklo_slice name) {
    for (size_t i = 0; i < name.size; i++)
        if (!text.size || oklo_http_take_byte(&text) != (unsigned char)name.data[i])
            return false;
    return !text.size;
}

static OKLO_INLINE oklo_route_node *find_child(const oklo_router *router,
                                               const oklo_route_node *parent, segment wanted) {
    OKLO_TABLE_EACH (entry, &router->literals, wanted.hash) {
        oklo_route_node *node = OKLO_CONTAINER_OF(entry, oklo_route_node, entry);
        if (node->parent == parent && decodes_to(wanted.text, node->name))
            return node;
    }
    return NULL;
}

/* Takes a segment, and returns its literal child, if any. Only the fast path, `guess`, inlines
 * the two functions; the rest share this copy. */
static OKLO_NOINLINE oklo_route_node *step(const oklo_router *router, const oklo_route_node *parent,
                                           oklo_slice *path, unsigned liberties, segment *taken) {
    oklo_slice loose;
    if (liberties) {
        /* take_segment skips one byte, whatever it is, so the separator's last one will do. */
        loose = oklo_path_take_loosely(path, liberties);
        loose = oklo_slice_make(loose.data - 1, loose.size + 1);
        path = &loose;
    }
    *taken = take_segment(path, parent);
    return find_child(router, parent, *taken);
}

/* ---- Matching ---- */

typedef struct search {
    const oklo_router *router;
    oklo_slice method;
    unsigned liberties;
    char *allowed; /* If set, the search finds nothing, and lists here the methods that it meets. */
    size_t allowed_size;
} search;

static void allow(search *wanted, oklo_slice method) {
    for (oklo_slice list = {wanted->allowed, wanted->allowed_size}; list.size;)
        if (oklo_slice_equals(oklo_slice_trim(oklo_slice_cut(&list, ',')), method))
            return;
    if (!method.size || wanted->allowed_size + method.size + 2 > OKLO_ALLOW_SIZE)
        return;
    char *end =
        oklo_put_text(wanted->allowed + wanted->allowed_size, wanted->allowed_size ? ", " : "");
    wanted->allowed_size = (size_t)(oklo_put_slice(end, method) - wanted->allowed);
}

/* Most methods are GET or PUT, and a comparison of known size needs no call. */
static OKLO_INLINE bool same_method(oklo_slice a, oklo_slice b) {
    return a.size == b.size &&
           (a.size == 3 ? memcmp(a.data, b.data, 3) : memcmp(a.data, b.data, a.size)) == 0;
}

const oklo_route *oklo_router_pick(const oklo_route *routes, oklo_slice method) {
    const oklo_route *second_best = NULL;
    for (const oklo_route *route = routes; route; route = route->next) {
        if (same_method(route->method, method))
            return route;
        bool takes_any = !route->method.size && !oklo_slice_is(method, "CONNECT");
        if ((takes_any && !second_best) ||
            (oklo_slice_is(route->method, "GET") && oklo_slice_is(method, "HEAD")))
            second_best = route;
    }
    return second_best;
}

static OKLO_NOINLINE const oklo_route *pick(search *wanted, const oklo_route *routes) {
    if (!wanted->allowed)
        return oklo_router_pick(routes, wanted->method);
    for (const oklo_route *route = routes; route; route = route->next) {
        allow(wanted, route->method);
        if (oklo_slice_is(route->method, "GET"))
            allow(wanted, oklo_slice_of("HEAD"));
    }
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the longest pattern. */
static const oklo_route *match(search *wanted, const oklo_route_node *node, oklo_slice path) {
    segment next;
    const oklo_route_node *literal = step(wanted->router, node, &path, wanted->liberties, &next);
    const oklo_route_node *children[] = {literal, next.text.size ? node->parameter : NULL};
    for (size_t i = 0; i < OKLO_COUNT(children); i++) {
        if (!children[i])
            continue;
        const oklo_route *route =
            path.size ? match(wanted, children[i], path) : pick(wanted, children[i]->ending_here);
        if (route)
            return route;
    }
    for (size_t i = 0; i < OKLO_COUNT(children) && !path.size && next.text.size; i++) {
        const oklo_route *route =
            children[i] ? oklo_router_pick(children[i]->taking_the_rest, wanted->method) : NULL;
        if (route && route->action.flags & OKLO_ROUTE_IS_FOLDER)
            return route;
    }
    return pick(wanted, node->taking_the_rest);
}

static OKLO_NOINLINE const oklo_route *match_target(search *wanted, oklo_slice path) {
    const oklo_route_node *root = &wanted->router->root;
    return path.size ? match(wanted, root, path) : pick(wanted, root->taking_the_rest);
}

/* The first route that is reached by the best child at each step, with no going back. */
static OKLO_INLINE const oklo_route *guess(const oklo_router *router, oklo_slice path) {
    const oklo_route_node *node = &router->root;
    while (path.size) {
        segment next = take_segment(&path, node);
        const oklo_route_node *literal = find_child(router, node, next);
        node = literal || !next.text.size ? literal : node->parameter;
        if (!node)
            return NULL;
    }
    return node->ending_here;
}

oklo_slice oklo_router_allowed(const oklo_router *router, oklo_slice path,
                               char text[OKLO_ALLOW_SIZE]) {
    search wanted = {.router = router};
    wanted.allowed = text;
    match_target(&wanted, path);
    return oklo_slice_make(text, wanted.allowed_size);
}

/* ---- Paths that could be read in two ways ---- */

/* A parameter reaches its handler as one value, whatever is in it. What "*" took is still a path,
 * and whoever follows it must not arrive where a more specific route stands guard. A path that is
 * forwarded whole must not leave its pattern either. */
static bool leads_elsewhere(const oklo_router *router, const oklo_http_head *head,
                            const oklo_route *route) {
    bool forwards = route->action.flags & OKLO_ROUTE_FORWARDS;
    if (!forwards && !strchr(route->pattern, '*'))
        return false;
    search wanted = {.router = router, .method = head->method};
    while (wanted.liberties++ < OKLO_ALL_LIBERTIES) {
        const oklo_route *other = match_target(&wanted, head->path);
        if (other != route &&
            (forwards || (other && oklo_pattern_is_more_specific(other->pattern, route->pattern))))
            return true;
    }
    return false;
}

static bool is_safe(const oklo_router *router, const oklo_http_head *head,
                    const oklo_route *route) {
    return !head->path.size || oklo_path_is_plain(head->path) ||
           !(oklo_path_has_dot_segment(head->path) ||
             (route && leads_elsewhere(router, head, route)));
}

static const oklo_route *match_head(const oklo_router *router, const oklo_http_head *head) {
    return match_target(&(search){.router = router, .method = head->method}, head->path);
}

const oklo_route *oklo_router_find(const oklo_router *router, const oklo_http_head *head) {
    const oklo_route *route = guess(router, head->path);
    if (OKLO_UNLIKELY(!route || !same_method(route->method, head->method)))
        route = match_head(router, head);
    /* A pattern has no dot segment, so neither has a path that is the same. */
    return !route || OKLO_LIKELY(route->is_literal) || is_safe(router, head, route) ? route : NULL;
}

bool oklo_router_refuses(const oklo_router *router, const oklo_http_head *head) {
    return !is_safe(router, head, match_head(router, head));
}

/* ---- Adding ---- */

static oklo_route_node *add_literal(oklo_loop *loop, oklo_router *router, oklo_route_node *parent,
                                    segment wanted) {
    oklo_route_node *node = oklo_loop_allocate(loop, sizeof *node + wanted.text.size);
    if (!node || oklo_table_add(loop, &router->literals, &node->entry, wanted.hash)) {
        oklo_loop_free(loop, node);
        return NULL;
    }
    char *name = (char *)(node + 1);
    node->name.data = name;
    while (wanted.text.size)
        name[node->name.size++] = (char)oklo_http_take_byte(&wanted.text);
    node->parent = parent;
    node->next_sibling = parent->literals;
    parent->literals = node;
    return node;
}

/* No search of the table finds it, but the hashes of its children start from its own. */
static oklo_route_node *add_parameter(oklo_loop *loop, oklo_route_node *parent, segment wanted) {
    parent->parameter = oklo_loop_allocate(loop, sizeof *parent);
    if (parent->parameter)
        parent->parameter->entry.hash = wanted.hash;
    return parent->parameter;
}

static oklo_route **find_or_add_routes(oklo_loop *loop, oklo_router *router, oklo_slice pattern) {
    oklo_route_node *node = &router->root;
    while (node && pattern.size) {
        segment next;
        oklo_route_node *literal = step(router, node, &pattern, 0, &next);
        if (oklo_slice_is(next.text, "*"))
            return &node->taking_the_rest;
        if (next.text.size && next.text.data[0] == ':')
            node = node->parameter ? node->parameter : add_parameter(loop, node, next);
        else
            node = literal ? literal : add_literal(loop, router, node, next);
    }
    return node ? &node->ending_here : NULL;
}

int oklo_router_add(oklo_loop *loop, oklo_router *router, const char *method, const char *pattern,
                    oklo_route_action action) {
    oklo_slice name = oklo_slice_of(method ? method : "");
    if (!oklo_pattern_can_match(method, pattern) || !action.handler)
        return -EINVAL;
    oklo_route **last = find_or_add_routes(loop, router, oklo_slice_of(pattern));
    for (; last && *last; last = &(*last)->next)
        if (oklo_slice_equals((*last)->method, name))
            return -EEXIST;
    size_t pattern_size = strlen(pattern) + 1;
    oklo_route *route =
        last ? oklo_loop_allocate(loop, sizeof *route + pattern_size + name.size) : NULL;
    if (!route)
        return -ENOMEM;
    route->action = action;
    route->is_literal = !strchr(pattern, '*') && !strstr(pattern, "/:");
    route->method = oklo_slice_make(route->pattern + pattern_size, name.size);
    oklo_put_slice(oklo_put(route->pattern, pattern, pattern_size), name);
    *last = route;
    return 0;
}

static void free_routes(oklo_loop *loop, oklo_route *route) {
    for (oklo_route *next; route; route = next) {
        next = route->next;
        if (route->action.free_context)
            route->action.free_context(loop, route->action.context);
        oklo_loop_free(loop, route);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than the longest pattern. */
static void free_nodes(oklo_loop *loop, oklo_route_node *node) {
    for (oklo_route_node *next; node; node = next) {
        next = node->next_sibling;
        free_nodes(loop, node->literals);
        free_nodes(loop, node->parameter);
        free_routes(loop, node->ending_here);
        free_routes(loop, node->taking_the_rest);
        oklo_loop_free(loop, node);
    }
}

void oklo_router_free(oklo_loop *loop, oklo_router *router) {
    free_nodes(loop, router->root.literals);
    free_nodes(loop, router->root.parameter);
    free_routes(loop, router->root.taking_the_rest);
    oklo_table_free(loop, &router->literals);
}
