/* Static files, with ranges, validators, media types and index files. */
#ifndef OKLO_HTTP_FILES_H
#define OKLO_HTTP_FILES_H

#include "server.h"

OKLO_BEGIN_DECLS

typedef struct oklo_http_files_options {
    const char *root;          /* The folder to serve. It is looked up afresh for each request. */
    const char *index;         /* The file that stands for a folder. Default "index.html". */
    bool serve_hidden;         /* Also serve names that start with a dot. */
    const char *cache_control; /* The value of that field, if any. */
    /* Optional. A NULL result leaves the choice to the built-in table. */
    const char *(*media_type)(const char *path);
} oklo_http_files_options;

/* Answers GET and HEAD for a pattern that ends in "*", with the regular file that the rest of the
 * path names under the root. Nothing outside the root is served: a link is followed only if it ends
 * up inside. A more specific route covers every spelling that the file system takes for its names.
 * Folders are not listed. Files are opened and read on the loop's thread, so the root belongs on a
 * local disk.
 *
 * Copies the options. Errors: those of oklo_http_route; -ENOENT or -ENOTDIR for the root;
 * OKLO_EFIELD for cache_control. */
int oklo_http_route_files(oklo_http_server *server, const char *pattern,
                          const oklo_http_files_options *options);

OKLO_END_DECLS
#endif
