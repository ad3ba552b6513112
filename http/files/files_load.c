/* Making an open file ready to be sent: its validators, and its content if it is small. */
#include "files_private.h"

#include "../../reactor/support/table_private.h"

#include "../../net/text/text_private.h"
#include "../../reactor/resource_private.h"
#include "../wire/wire_private.h"

#include <unistd.h>

/* The content is hashed a word at a time, so zeros follow it. */
enum { VALIDATORS_ROOM = 128, HASH_PADDING = sizeof(uint64_t) };

static uint64_t nanoseconds(struct timespec moment) {
    return (uint64_t)moment.tv_sec * OKLO_SECOND + (uint64_t)moment.tv_nsec;
}

/* Timestamps move in ticks, of up to 2 s where they have no fraction, so a file that has only just
 * changed can change again unseen. The content of a small file tells such versions apart. A large
 * one gets a tag that is never given again, until its tick is over. */
static uint64_t hash_version(const oklo_served_file *file, struct timespec now) {
    const struct stat *status = &file->status;
    uint64_t changed = nanoseconds(status->st_ctim);
    uint64_t hash = oklo_hash_mix(
        oklo_hash_mix(oklo_hash_mix(0, changed), nanoseconds(status->st_mtim)), status->st_ino);
    uint64_t tick = status->st_ctim.tv_nsec ? 20 * OKLO_MILLISECOND : 2 * OKLO_SECOND;
    if (file->fd >= 0)
        return nanoseconds(now) - changed < tick ? oklo_hash_mix(hash, nanoseconds(now)) : hash;
    for (size_t done = 0; done < file->version.size; done += sizeof hash) {
        uint64_t word;
        memcpy(&word, file->content + done, sizeof word);
        hash = oklo_hash_mix(hash, word);
    }
    return hash;
}

/* A date is given out only once its second is over, or a second change would pass for none. */
static void put_validators(char *out, oklo_served_file *file) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char *tag = oklo_put_text(out, "ETag: ");
    char *end = oklo_put_number(oklo_put_text(tag, "\""), hash_version(file, now), 16);
    end = oklo_put_text(oklo_put_number(oklo_put_text(end, "-"), file->version.size, 16), "\"");
    file->version.tag = oklo_slice_between(tag, end);
    time_t last_whole_second = time(NULL) - 1;
    /* A later status time may mean that a new version was given the old one's date. */
    file->version.has_strong_date = file->version.modified <= last_whole_second &&
                                    file->version.modified == file->status.st_ctim.tv_sec;
    end = oklo_http_put_date(oklo_put_text(end, "\r\nLast-Modified: "),
                             OKLO_MIN(file->version.modified, last_whole_second));
    file->validators = oklo_slice_between(out, oklo_put_text(end, "\r\n"));
}

int oklo_served_file_create(oklo_served_file **result, oklo_loop *loop, int fd,
                            const struct stat *status, const char *path, const char *type) {
    /* A small file may have been rewritten since its status was taken, so one read decides. */
    char content[OKLO_SMALL_FILE + 1];
    bool is_small = status->st_size <= OKLO_SMALL_FILE;
    ssize_t count = is_small ? pread(fd, content, sizeof content, 0) : 0;
    if (count < 0 || count > OKLO_SMALL_FILE)
        return count < 0 ? -errno : -EAGAIN;
    size_t path_size = strlen(path) + 1;
    size_t type_size = strlen(type) + 1;
    oklo_served_file *file = oklo_loop_allocate(loop, sizeof *file + VALIDATORS_ROOM + path_size +
                                                          type_size + (size_t)count + HASH_PADDING);
    if (!file)
        return -ENOMEM;
    char *text = (char *)(file + 1) + VALIDATORS_ROOM;
    *file =
        (oklo_served_file){.loop = loop,
                           .fd = is_small ? -1 : fd,
                           .version = {.size = (uint64_t)(is_small ? count : status->st_size),
                                       .modified = status->st_mtim.tv_sec},
                           .path = memcpy(text, path, path_size),
                           .type = memcpy(text + path_size, type, type_size),
                           .content = memcpy(text + path_size + type_size, content, (size_t)count),
                           .status = *status,
                           .read_at = oklo_loop_now(loop),
                           .checked_in_turn = oklo_loop_turn(loop)};
    put_validators((char *)(file + 1), file);
    *result = file;
    return 0;
}

void oklo_served_file_free(void *file) {
    oklo_served_file *self = file;
    if (!self)
        return;
    if (self->fd >= 0)
        close(self->fd);
    oklo_loop_free(self->loop, self);
}
