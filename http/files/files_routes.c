/* Keeping a file behind the route that covers it.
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
    const char *root;
    const char *file; /* Where the part under the root begins, in the decoded path. */
} search;

/* Whether the file system takes `other` for `name`, which is a segment of the decoded path. In
 * doubt, it does. */
static bool is_alias(oklo_slice name, const char *other, const void *context) {
    const search *wanted = context;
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

bool oklo_file_has_other_route(const oklo_http_request *request, const char *root) {
    char path[PATH_MAX];
    if (oklo_http_decode(request->head->path, path, sizeof path) < 0)
        return true;
    search wanted = {root, path};
    for (const char *mount = request->route; *mount; mount++)
        if (*mount == '/')
            wanted.file += strcspn(wanted.file, "/") + 1;
    return oklo_request_has_alias_route(request, path, is_alias, &wanted);
}
