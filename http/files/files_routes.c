/* Keeping a file behind the route and the guards that cover it.
 *
 * The router compares names exactly, but a file system may ignore case or Unicode normalisation.
 * Its rules cannot be known, so it is asked: wherever a route has a name and the request has
 * another, are they one file? */
#include "files_private.h"

#include "../../net/text/text_private.h"
#include "../escape.h"
#include "../server/extension_private.h"

#include <fcntl.h>

typedef struct search {
    const char *root; /* NULL for assets, whose names are exact. */
    const char *file; /* Where the part under the root begins, in the decoded path. */
} search;

/* No file system folds two different ASCII characters into one, case aside. */
static bool begin_apart(char a, char b) {
    return oklo_is_printable(a) && oklo_is_printable(b) && oklo_to_lower(a) != oklo_to_lower(b);
}

/* Whether the file system takes `other` for `name`, which is a segment of the decoded path. In
 * doubt, it does. */
static bool is_alias(oklo_slice name, oklo_slice other, const void *context) {
    const search *wanted = context;
    if (!wanted->root || name.data < wanted->file || !name.size || !other.size ||
        begin_apart(*name.data, *other.data) || other.size >= PATH_MAX ||
        memchr(other.data, '\0', other.size))
        return false;
    char path[2 * PATH_MAX];
    struct stat given;
    struct stat routed;
    char *last = oklo_put_slice(path, oklo_slice_between(wanted->file, name.data));
    oklo_put_slice(last, other)[0] = '\0';
    int error = oklo_stat_beneath(wanted->root, path, &routed, AT_SYMLINK_NOFOLLOW);
    if (error)
        return error != -ENOENT;
    oklo_put_slice(last, name)[0] = '\0';
    return oklo_stat_beneath(wanted->root, path, &given, AT_SYMLINK_NOFOLLOW) != 0 ||
           (given.st_ino == routed.st_ino && given.st_dev == routed.st_dev);
}

/* Writes the decoded path at which the request's route offers `name`. Returns where `name` begins
 * in it, or NULL if it is too long. */
static char *put_path(char out[2 * PATH_MAX], const oklo_http_request *request, oklo_slice name) {
    if (name.size >= PATH_MAX || oklo_http_decode(request->head->path, out, PATH_MAX) < 0)
        return NULL;
    for (const char *mount = request->route; *mount; mount++)
        if (*mount == '/')
            out += strcspn(out, "/") + 1;
    *oklo_put_slice(out, name) = '\0';
    return out;
}

bool oklo_file_has_other_route(const oklo_http_request *request, const char *root, const char *path,
                               bool is_home) {
    char whole[2 * PATH_MAX];
    search wanted = {root, put_path(whole, request, oklo_slice_of(path))};
    if (!wanted.file)
        return true;
    const char *pattern = oklo_request_route_for(request, whole, is_alias, &wanted);
    /* A route such as "/:user" is not meant to take away the home page. */
    return pattern != request->route && !(is_home && pattern && strrchr(pattern, '/')[1] == ':');
}

static bool guard_as(oklo_http_request *request, oklo_slice name) {
    char whole[2 * PATH_MAX];
    if (!put_path(whole, request, name)) {
        oklo_http_respond_text(request, 404, NULL);
        return true;
    }
    char encoded[3 * sizeof whole];
    char *end = encoded;
    for (const char *next = whole; *next; next++)
        end = *next == '%' ? oklo_put_escape(end, '%') : oklo_put(end, next, 1);
    return oklo_request_guard_as(request, oklo_slice_between(encoded, end));
}

/* Guards take a sibling for its original, so that needs nothing here, except for an index's. */
bool oklo_file_awaits_guards(oklo_http_request *request, const char *path, const char *index,
                             bool is_named) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    bool is_index =
        oklo_slice_is_nocase(oklo_slice_make(name, strnlen(name, strlen(index))), index);
    return (!is_named && guard_as(request, oklo_slice_of(path))) ||
           (is_index && guard_as(request, oklo_slice_between(path, name)));
}

bool oklo_file_is_among_routes(const oklo_http_request *request, const char *path) {
    char whole[2 * PATH_MAX];
    return !put_path(whole, request, oklo_slice_make(path, strcspn(path, "/"))) ||
           oklo_request_has_routes_beneath(request, whole);
}
