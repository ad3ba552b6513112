/* Static files, from a folder or compiled in, with ranges, validators and compressed siblings. */
#ifndef OKLO_HTTP_FILES_H
#define OKLO_HTTP_FILES_H

#include "server.h"

OKLO_BEGIN_DECLS

/* A row in a table of files that the program holds. A NULL path ends the table. */
typedef struct oklo_http_asset {
    const char *path; /* As under a root: "css/site.css". */
    const void *data;
    size_t size;
} oklo_http_asset;

typedef struct oklo_http_files_options {
    const char *root;          /* The folder to serve. It is looked up afresh for each request. */
    const char *index;         /* The file that stands for a folder. Default "index.html". */
    bool serve_hidden;         /* Also serve dot names other than the root's ".well-known". */
    const char *cache_control; /* The value of that field, if any. */
    /* Optional. A NULL result leaves the choice to the built-in table. */
    const char *(*media_type)(const char *path);
    const oklo_http_asset *assets; /* In place of a root. Borrowed for the life of the server. */
    const char *fallback; /* The file for a browser that navigates to a path that has none. */
    bool ignore_siblings; /* Do not take NAME.br and NAME.gz for compressed forms of NAME. */
} oklo_http_files_options;

/* Answers GET and HEAD for a pattern that ends in "*", with the regular file that the rest of the
 * path names under the root. Nothing outside the root is served: a link is followed only if it ends
 * up inside. A guard or a more specific route covers every spelling that the file system takes for
 * its names, and their use as an index, a sibling or the fallback. Folders are not listed. The
 * path before the pattern's last slash is redirected, unless a route without "*" takes it. Files
 * are opened and read on the loop's thread, so the root belongs on a local disk.
 *
 * Copies the options. Errors: those of oklo_http_route; -ENOENT or -ENOTDIR for the root;
 * OKLO_EFIELD for cache_control; -EINVAL unless there is either a root or a table, and for a
 * fallback or an asset whose path begins with "/" or has a dot segment. */
int oklo_http_route_files(oklo_http_server *server, const char *pattern,
                          const oklo_http_files_options *options);

/* Answers with a file and the fields that were added, now or later, and finishes the request. With
 * a root or a table, `path` is confined to it and may come from the client. With neither, it is
 * opened as it is, and has no siblings. `options` may be NULL; index and fallback do not apply.
 * Errors: those of oklo_http_respond; those of open, for which the client gets 404, 403 or 5xx. */
int oklo_http_respond_file(oklo_http_request *request, const char *path,
                           const oklo_http_files_options *options);

OKLO_END_DECLS
#endif
