/* Making an open file ready to be sent: its validators, and its content if it is small. */
#include "files_private.h"

#include "../net/text_private.h"
#include "../reactor/loop_private.h"
#include "date_private.h"

#include <unistd.h>

enum { VALIDATORS_ROOM = 128 };

static uint64_t nanoseconds(struct timespec moment) {
    return (uint64_t)moment.tv_sec * OKLO_SECOND + (uint64_t)moment.tv_nsec;
}

/* Size and modification time are not enough for the tag: a reproducible build gives every version
 * of a file the same time. */
static char *put_validators(char *out, oklo_served_file *file) {
    const struct stat *status = &file->status;
    uint64_t changed = (nanoseconds(status->st_ctim) * 31 + (uint64_t)status->st_ino) * 1000003 +
                       nanoseconds(status->st_mtim);
    char *tag = oklo_put_text(out, "ETag: ");
    char *end = oklo_put_text(oklo_put_number(oklo_put_text(tag, "\""), changed, 16), "-");
    end = oklo_put_text(oklo_put_number(end, (uint64_t)status->st_size, 16), "\"");
    file->version = (oklo_file_version){(uint64_t)status->st_size, status->st_mtim.tv_sec,
                                        oklo_slice_between(tag, end)};
    time_t now = time(NULL);
    end = oklo_http_put_date(oklo_put_text(end, "\r\nLast-Modified: "),
                             OKLO_MIN(file->version.modified, now));
    end = oklo_put_text(end, "\r\n");
    file->validators = oklo_slice_between(out, end);
    return end;
}

/* The content, of `size` bytes, is left for the caller to read. NULL if there is no memory. */
static oklo_served_file *allocate(oklo_loop *loop, const struct stat *status, const char *path,
                                  const char *type, size_t size) {
    size_t path_size = strlen(path) + 1;
    size_t type_size = strlen(type) + 1;
    oklo_served_file *file = oklo_loop_reallocate(
        loop, NULL, sizeof *file + VALIDATORS_ROOM + path_size + type_size + size);
    if (!file)
        return NULL;
    *file = (oklo_served_file){.loop = loop,
                               .fd = -1,
                               .status = *status,
                               .read_at = oklo_loop_time(loop),
                               .checked_in_turn = loop->turn};
    char *text = put_validators((char *)(file + 1), file);
    file->path = memcpy(text, path, path_size);
    file->type = memcpy(text + path_size, type, type_size);
    file->content = text + path_size + type_size;
    return file;
}

int oklo_served_file_create(oklo_served_file **result, oklo_loop *loop, int fd,
                            const struct stat *status, const char *path, const char *type) {
    bool is_small = status->st_size <= OKLO_SMALL_FILE;
    size_t size = is_small ? (size_t)status->st_size : 0;
    oklo_served_file *file = allocate(loop, status, path, type, size);
    int error = file ? 0 : -ENOMEM;
    if (!error && size && pread(fd, file->content, size, 0) != (ssize_t)size)
        error = -EIO;
    if (error || is_small)
        close(fd);
    else
        file->fd = fd;
    if (error)
        oklo_loop_free(loop, file);
    *result = error ? NULL : file;
    return error;
}

void oklo_served_file_free(void *file) {
    oklo_served_file *self = file;
    if (!self)
        return;
    if (self->fd >= 0)
        close(self->fd);
    oklo_loop_free(self->loop, self);
}
