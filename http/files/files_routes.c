/* Keeping a file behind the route that covers it.
 *
 * The router compares names exactly, but a file system may ignore case or Unicode normalisation.
 * Its rules cannot be known, so it is asked: wherever a route has a name and the request has
 * another, are they one file? */
#include "files_private.h"

#include "../../net/text/text_private.h"
#include "../escape.h"
#include "../server/server_private.h"

#include <fcntl.h>

typedef struct search {
    const oklo_router *router;
    const char *root;
    const char *file; /* Where the part under the root begins, in the decoded path. */
} search;

/* Whether the file system takes `other` for `name`, which is a segment of the decoded path. In
 * doubt, it does. */
static bool is_alias(const search *wanted, oklo_slice name, const char *other) {
    bool begins_apart = oklo_is_printable(*name.data) && oklo_is_printable(*other) &&
                        oklo_to_lower(*name.data) != oklo_to_lower(*other);
    if (name.data < wanted->file || !name.size || !*other || begins_apart)
        return false;
    char path[2 * PATH_MAX];
    struct stat given;
    struct stat routed;
    char *last = oklo_put_slice(path, oklo_slice_between(wanted->file, name.data));
    oklo_put_text(last, other)[0] = '\0';
    int error = oklo_stat_beneath(wanted->root, path, &routed, AT_SYMLINK_NOFOLLOW);
    if (error)
        return error != -ENOENT;
    oklo_put_slice(last, name)[0] = '\0';
    return oklo_stat_beneath(wanted->root, path, &given, AT_SYMLINK_NOFOLLOW) != 0 ||
           (given.st_ino == routed.st_ino && given.st_dev == routed.st_dev);
}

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
            if ((is_exact || is_alias(wanted, name, other)) &&
                is_covered(wanted, child, rest, respelt || !is_exact))
                return true;
        }
    }
    return node->parameter && is_covered(wanted, node->parameter, rest, respelt);
}

bool oklo_file_has_other_route(const oklo_http_request *request, const oklo_http_server *server,
                               const char *root) {
    char path[PATH_MAX];
    if (oklo_http_decode(request->head->path, path, sizeof path) < 0)
        return true;
    search wanted = {&server->router, root, path};
    for (const char *mount = request->route; *mount; mount++)
        if (*mount == '/')
            wanted.file += strcspn(wanted.file, "/") + 1;
    return is_covered(&wanted, &server->router.root, path, false);
}
