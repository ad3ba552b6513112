#include "router_private.h"

#include "../../reactor/support/compiler_private.h"
#include "../escape.h"
#include "../wire/escape_private.h"

/* ---- The tree ---- */

/* A segment of a path. It is compared as decoded, so that no spelling avoids a route. */
typedef struct segment {
    oklo_slice text;
    size_t hash;
} segment;

static OKLO_INLINE int take_byte(oklo_slice *text) {
    if (OKLO_UNLIKELY(text->data[0] == '%'))
        return oklo_http_take_byte(text);
    text->size--;
    return (unsigned char)*text->data++;
}

/* Takes "/segment" off the front of a path. */
static OKLO_INLINE segment take_segment(oklo_slice *path, const oklo_route_node *parent) {
    const char *start = ++path->data;
    size_t hash = parent->hash * 33 + '/';
    for (path->size--; path->size && path->data[0] != '/';)
        hash = hash * 33 + (size_t)take_byte(path);
    return (segment){oklo_slice_between(start, path->data), hash};
}

/* The liberties that a file system or another server may take with a path, in any combination. */
enum {
    DECODES_SLASH = 1,
    SPLITS_AT_BACKSLASH = 2,
    MERGES_SLASHES = 4,
    DROPS_SUFFIX = 8, /* Of a segment, from ";" or NUL on. */
    ALL_LIBERTIES = 15
};

/* Takes a separator and a segment off the front of a path, as such a reader would. */
static oklo_slice take_loosely(oklo_slice *path, unsigned liberties) {
    oklo_slice name;
    do {
        oklo_http_take_byte(path);
        name = oklo_slice_make(path->data, 0);
        bool in_suffix = false;
        for (oklo_slice rest = *path; rest.size && rest.data[0] != '/'; *path = rest) {
            int byte = oklo_http_take_byte(&rest);
            if ((byte == '/' && liberties & DECODES_SLASH) ||
                (byte == '\\' && liberties & SPLITS_AT_BACKSLASH))
                break;
            in_suffix |= (byte == ';' || !byte) && liberties & DROPS_SUFFIX;
            if (!in_suffix)
                name = oklo_slice_between(name.data, rest.data);
        }
    } while (!name.size && path->size && liberties & MERGES_SLASHES);
    return name;
}

static OKLO_INLINE bool same_segment(oklo_slice a, oklo_slice b) {
    while (a.size && b.size)
        if (take_byte(&a) != take_byte(&b))
            return false;
    return !a.size && !b.size;
}

static oklo_route_node **bucket_for(const oklo_router *router, size_t hash) {
    return &router->buckets[(hash * 0x9e3779b97f4a7c15ULL >> 32) & (router->bucket_count - 1)];
}

static OKLO_INLINE oklo_route_node *find_child(const oklo_router *router,
                                               const oklo_route_node *parent, segment wanted) {
    oklo_route_node *node = router->buckets ? *bucket_for(router, wanted.hash) : NULL;
    while (node && !(node->hash == wanted.hash && node->parent == parent &&
                     same_segment(node->segment, wanted.text)))
        node = node->next_in_bucket;
    return node;
}

/* Takes a segment, and returns its literal child, if any. Only the fast path, `guess`, inlines
 * the two functions; the rest share this copy. */
static OKLO_NOINLINE oklo_route_node *step(const oklo_router *router, const oklo_route_node *parent,
                                           oklo_slice *path, unsigned liberties, segment *taken) {
    oklo_slice loose;
    if (liberties) {
        /* take_segment skips one byte, whatever it is, so the separator's last one will do. */
        loose = take_loosely(path, liberties);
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

static void allow_all(search *wanted, const oklo_route *route) {
    for (; route; route = route->next) {
        allow(wanted, route->method);
        if (oklo_slice_is(route->method, "GET"))
            allow(wanted, oklo_slice_of("HEAD"));
    }
}

/* Most methods are GET or PUT, and a comparison of known size needs no call. */
static OKLO_INLINE bool same_method(oklo_slice a, oklo_slice b) {
    return a.size == b.size &&
           (a.size == 3 ? memcmp(a.data, b.data, 3) : memcmp(a.data, b.data, a.size)) == 0;
}

/* The route for the method, among those of one pattern. Failing that, GET's serves HEAD, and one
 * for any method serves the rest. */
static OKLO_NOINLINE const oklo_route *pick(search *wanted, const oklo_route *route) {
    const oklo_route *second_best = NULL;
    if (wanted->allowed) {
        allow_all(wanted, route);
        return NULL;
    }
    for (; route; route = route->next) {
        if (same_method(route->method, wanted->method))
            return route;
        bool takes_any = !route->method.size && !oklo_slice_is(wanted->method, "CONNECT");
        if ((takes_any && !second_best) ||
            (oklo_slice_is(route->method, "GET") && oklo_slice_is(wanted->method, "HEAD")))
            second_best = route;
    }
    return second_best;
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
    search wanted = {.router = router, .method = oklo_slice_of("")};
    wanted.allowed = text;
    match_target(&wanted, path);
    return oklo_slice_make(text, wanted.allowed_size);
}

/* Parameters are found only when asked for, by walking the pattern beside the path. */
ssize_t oklo_http_parameter(const oklo_http_request *request, const char *name, char *out,
                            size_t size) {
    oklo_slice pattern = oklo_slice_of(request->route ? request->route : "");
    oklo_slice path = request->head->path;
    while (pattern.size) {
        oklo_slice part = oklo_slice_cut(&pattern, '/');
        if (oklo_slice_is(part, "*") && oklo_slice_is(part, name))
            return oklo_http_decode(path, out, size);
        oklo_slice value = oklo_slice_cut(&path, '/');
        if (part.size && part.data[0] == ':' &&
            oklo_slice_is(oklo_slice_make(part.data + 1, part.size - 1), name))
            return oklo_http_decode(value, out, size);
    }
    return -ENOENT;
}

/* ---- Paths that could be read in two ways ---- */

/* Whether every reader finds the same segments in it, and none of those begins with a dot. */
static bool is_plain(oklo_slice path) {
    static const bool needs_look[256] = {
        ['%'] = true, ['/'] = true, ['.'] = true, [';'] = true, ['\\'] = true};
    const char *end = path.data + path.size;
    for (const char *next = path.data + 1; next < end; next++) {
        if (OKLO_LIKELY(!needs_look[(unsigned char)*next]))
            continue;
        int byte =
            *next == '%' ? oklo_http_take_byte(&(oklo_slice){next, (size_t)(end - next)}) : *next;
        if (byte == '\\' || byte == ';' || !byte || (byte == '/' && *next == '%') ||
            (next[-1] == '/' && (byte == '/' || byte == '.')))
            return false;
    }
    return true;
}

static bool has_dot_segment(oklo_slice path) {
    while (path.size) {
        oklo_slice name = take_loosely(&path, ALL_LIBERTIES);
        if (same_segment(name, oklo_slice_of(".")) || same_segment(name, oklo_slice_of("..")))
            return true;
    }
    return false;
}

/* Takes a segment off a pattern, and returns 2 for a literal, 1 for a parameter and 0 for "*". */
static int take_rank(oklo_slice *pattern) {
    oklo_slice part = oklo_slice_cut(pattern, '/');
    return oklo_slice_is(part, "*") ? 0 : part.size && part.data[0] == ':' ? 1 : 2;
}

static bool is_more_specific(const oklo_route *route, const oklo_route *wildcard) {
    oklo_slice first = oklo_slice_of(route->pattern);
    int difference = 0;
    for (oklo_slice second = oklo_slice_of(wildcard->pattern); second.size && !difference;)
        difference = take_rank(&first) - take_rank(&second);
    return difference > 0;
}

/* A parameter reaches its handler as one value, whatever is in it. What "*" took is still a path,
 * and whoever follows it must not arrive where a more specific route stands guard. A path that is
 * forwarded whole must not leave its pattern either. */
static bool leads_elsewhere(const oklo_router *router, const oklo_http_head *head,
                            const oklo_route *route) {
    bool forwards = route->action.flags & OKLO_ROUTE_FORWARDS;
    if (!forwards && !strchr(route->pattern, '*'))
        return false;
    search wanted = {.router = router, .method = head->method};
    while (wanted.liberties++ < ALL_LIBERTIES) {
        const oklo_route *other = match_target(&wanted, head->path);
        if (other != route && (forwards || (other && is_more_specific(other, route))))
            return true;
    }
    return false;
}

static bool is_safe(const oklo_router *router, const oklo_http_head *head,
                    const oklo_route *route) {
    return !head->path.size || is_plain(head->path) ||
           !(has_dot_segment(head->path) || (route && leads_elsewhere(router, head, route)));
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

/* Methods are case-sensitive, so "get" would match nothing; nor would a word for all of them. */
static bool is_method(const char *method) {
    return *method && !method[strspn(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")] &&
           strcmp(method, "ANY") != 0 && strcmp(method, "ALL") != 0;
}

/* `part` is ":name". One that comes again in the rest of the pattern could not be read there. */
static bool is_parameter_name(oklo_slice part, oklo_slice rest) {
    for (size_t i = 1; i < part.size; i++)
        if (!oklo_is_letter(part.data[i]) && !oklo_is_digit(part.data[i]) &&
            !strchr("_-", part.data[i]))
            return false;
    while (rest.size)
        if (oklo_slice_equals(oklo_slice_cut(&rest, '/'), part))
            return false;
    return part.size > 1;
}

static bool is_literal(oklo_slice part) {
    while (part.size)
        if (part.data[0] == '*' || oklo_is_control(part.data[0]) || oklo_http_take_byte(&part) < 0)
            return false;
    return true;
}

/* The brackets are other routers' ways to write a parameter, and would be taken literally. */
static bool is_pattern(const char *text) {
    oklo_slice pattern = oklo_slice_of(text);
    if (text[0] != '/' || strpbrk(text, "?#{}<>") || strstr(text, "/[") || has_dot_segment(pattern))
        return false;
    while (pattern.size) {
        oklo_slice part = oklo_slice_cut(&pattern, '/');
        if (strcmp(part.data, "*") != 0 &&
            !(part.data[0] == ':' ? is_parameter_name(part, pattern) : is_literal(part)))
            return false;
    }
    return true;
}

/* The target of CONNECT is no path. */
static bool can_match(const char *method, const char *pattern) {
    if (!pattern || !is_pattern(pattern))
        return false;
    return !method ||
           (strcmp(method, "CONNECT") == 0 ? strcmp(pattern, "/*") == 0 : is_method(method));
}

static void put_in_bucket(oklo_router *router, oklo_route_node *node) {
    oklo_route_node **bucket = bucket_for(router, node->hash);
    node->next_in_bucket = *bucket;
    *bucket = node;
}

static bool make_room(oklo_loop *loop, oklo_router *router) {
    if (router->node_count < router->bucket_count)
        return true;
    oklo_router old = *router;
    size_t count = OKLO_MAX(16, old.bucket_count * 2);
    oklo_route_node **buckets = oklo_loop_allocate(loop, count * sizeof(void *));
    if (!buckets)
        return false;
    router->buckets = buckets;
    router->bucket_count = count;
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (oklo_route_node *node = old.buckets[i], *next; node; node = next) {
            next = node->next_in_bucket;
            put_in_bucket(router, node);
        }
    }
    oklo_loop_free(loop, old.buckets);
    return true;
}

/* A parameter's node has no parent, so that it is in the table but no lookup finds it. */
static oklo_route_node *find_or_add_child(oklo_loop *loop, oklo_router *router,
                                          oklo_route_node *parent, segment wanted,
                                          oklo_route_node *literal) {
    bool is_parameter = wanted.text.size && wanted.text.data[0] == ':';
    oklo_route_node *node = is_parameter ? parent->parameter : literal;
    if (node || !make_room(loop, router))
        return node;
    node = oklo_loop_allocate(loop, sizeof *node + wanted.text.size);
    if (!node)
        return NULL;
    oklo_put_slice((char *)(node + 1), wanted.text);
    node->segment = oklo_slice_make((char *)(node + 1), wanted.text.size);
    node->hash = wanted.hash;
    if (is_parameter)
        parent->parameter = node;
    else
        node->parent = parent;
    put_in_bucket(router, node);
    router->node_count++;
    return node;
}

static oklo_route **find_or_add_routes(oklo_loop *loop, oklo_router *router, oklo_slice pattern) {
    oklo_route_node *node = &router->root;
    while (node && pattern.size) {
        segment next;
        oklo_route_node *literal = step(router, node, &pattern, 0, &next);
        if (oklo_slice_is(next.text, "*"))
            return &node->taking_the_rest;
        node = find_or_add_child(loop, router, node, next, literal);
    }
    return node ? &node->ending_here : NULL;
}

int oklo_router_add(oklo_loop *loop, oklo_router *router, const char *method, const char *pattern,
                    oklo_route_action action) {
    oklo_slice name = oklo_slice_of(method ? method : "");
    if (!can_match(method, pattern) || !action.handler)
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

void oklo_router_free(oklo_loop *loop, oklo_router *router) {
    for (size_t i = 0; i < router->bucket_count; i++) {
        for (oklo_route_node *node = router->buckets[i], *next; node; node = next) {
            next = node->next_in_bucket;
            free_routes(loop, node->ending_here);
            free_routes(loop, node->taking_the_rest);
            oklo_loop_free(loop, node);
        }
    }
    free_routes(loop, router->root.taking_the_rest);
    oklo_loop_free(loop, router->buckets);
}
