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

/* No file system folds two different ASCII characters into one, case aside. */
static bool begin_apart(char a, char b) {
    return oklo_is_printable(a) && oklo_is_printable(b) && oklo_to_lower(a) != oklo_to_lower(b);
}

/* Whether the file system takes `other` for `name`, which is a segment of the decoded path. In
 * doubt, it does. */
static bool is_alias(oklo_slice name, oklo_slice other, const void *context) {
    const search *wanted = context;
    if (name.data < wanted->file || !name.size || !other.size ||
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

bool oklo_file_has_other_route(const oklo_http_request *request, const char *root,
                               const char *index) {
    char path[PATH_MAX + NAME_MAX];
    ssize_t size = oklo_http_decode(request->head->path, path, PATH_MAX);
    if (size < 0)
        return true;
    search wanted = {root, path};
    for (const char *mount = request->route; *mount; mount++)
        if (*mount == '/')
            wanted.file += strcspn(wanted.file, "/") + 1;
    bool names_root = !*wanted.file;
    if (path[size - 1] == '/')
        *oklo_put_text(path + size, index) = '\0';
    const char *pattern = oklo_request_route_for(request, path, is_alias, &wanted);
    /* A route such as "/:user" is not meant to take away the home page. */
    return pattern != request->route && !(names_root && pattern && strrchr(pattern, '/')[1] == ':');
}
