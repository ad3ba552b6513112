/* The parts of serving a file: finding it safely, and deciding what to send of it. */
#ifndef OKLO_HTTP_FILES_FILES_PRIVATE_H
#define OKLO_HTTP_FILES_FILES_PRIVATE_H

#include "../../reactor/loop.h"
#include "../server.h"

#include <limits.h>
#include <sys/stat.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

/* Up to this size, reading a file and sending it with the head beats sendfile. */
enum { OKLO_SMALL_FILE = 16 * 1024 };

/* ---- files_open.c ---- */

/* As fstatat. It follows links on the way, so the result says nothing about where the file lies. */
int oklo_stat_beneath(const char *root, const char *path, struct stat *status, int flags);

/* Opens `path`, which has no NUL and is relative to the absolute `root`, without blocking on a
 * FIFO. Returns a descriptor or an error: -ENOENT for anything outside the root, or hidden. */
int oklo_open_beneath(const char *root, const char *path, bool allow_hidden);

/* ---- files_routes.c ---- */

/* Whether another route covers the file that the request names, which for a folder is its `index`,
 * in any spelling that the file system under `root` takes for the same. */
bool oklo_file_has_other_route(const oklo_http_request *request, const char *root,
                               const char *index);

/* ---- files_types.c ---- */

const char *oklo_file_media_type(const char *path);

/* ---- files_load.c ---- */

typedef struct oklo_file_version {
    uint64_t size;
    time_t modified;
    bool has_strong_date; /* No other version can have been given out with that date. */
    oklo_slice tag;       /* A strong entity tag, with its quotes. */
} oklo_file_version;

/* A file that is ready to be sent: one block, with its text and any content behind it. */
typedef struct oklo_served_file {
    oklo_loop *loop;
    int fd; /* -1 for a small file, which has been read. */
    oklo_file_version version;
    oklo_slice validators; /* The ETag and Last-Modified lines. */
    const char *path, *type;
    char *content;
    struct stat status;
    /* For a large file whose last byte is held back. */
    oklo_http_request *request;
    uint64_t last_offset;
    /* For the cache. */
    oklo_time read_at;
    uint64_t checked_in_turn;
} oklo_served_file;

/* Takes the descriptor only of a large file. Errors: -ENOMEM, those of read, and -EAGAIN if a small
 * file has just become a large one. */
int oklo_served_file_create(oklo_served_file **file, oklo_loop *loop, int fd,
                            const struct stat *status, const char *path, const char *type);
void oklo_served_file_free(void *file);

/* ---- files_cache.c ---- */

/* Small files that were served lately. Zeroed, it is empty. */
typedef struct oklo_file_cache {
    oklo_served_file *slots[256];
} oklo_file_cache;

/* The file, if it is known to be unchanged. `predates_turn` says that the request had begun to
 * arrive before this turn did, so that any look at the file in this turn is recent enough. */
oklo_served_file *oklo_file_cache_find(oklo_file_cache *cache, const char *root, const char *path,
                                       bool predates_turn);

/* Says whether the cache has taken the file. */
bool oklo_file_cache_keep(oklo_file_cache *cache, oklo_served_file *file);
void oklo_file_cache_clear(oklo_file_cache *cache);

/* ---- files_conditions.c ---- */

typedef struct oklo_file_answer {
    int status; /* 200, 206, 304, 412 or 416. */
    uint64_t offset, size;
} oklo_file_answer;

/* Applies a GET or HEAD request's conditions and range to the file (RFC 9110 13.2.2 and 14). */
oklo_file_answer oklo_file_choose_answer(oklo_http_fields fields, bool is_get,
                                         const oklo_file_version *file);

/* ---- files_send.c ---- */

/* Answers the request, and sees that it is finished. `cache_control` may be NULL. Returns whether
 * the response has taken the file, as it may a large one. */
bool oklo_file_send(oklo_http_request *request, oklo_served_file *file, const char *cache_control);

#endif
