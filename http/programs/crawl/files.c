#include "files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <oklo/http/url.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_STEM = 200 };

int file_write(int fd, oklo_slice bytes) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = write(fd, bytes.data + done, bytes.size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

int file_open_temporary(void) {
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/crawl-XXXXXX", folder && *folder ? folder : "/tmp");
    int fd = mkstemp(path);
    if (fd < 0)
        return -errno;
    unlink(path);
    return fd;
}

int folder_open(file_folder *folder, const char *path) {
    char part[PATH_MAX];
    int error = 0;
    for (size_t end = 1; end <= strlen(path) && end < sizeof part; end++) {
        if (path[end] && path[end] != '/')
            continue;
        snprintf(part, end + 1, "%s", path);
        if (mkdir(part, 0777) && errno != EEXIST && !error)
            error = -errno;
    }
    folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return error ? error : -errno;
    return faccessat(folder->fd, ".", W_OK | X_OK, 0) ? -errno : 0;
}

static const char *draft_name(const file_draft *draft, char name[FILE_NAME_SIZE]) {
    snprintf(name, FILE_NAME_SIZE, ".crawl-%ld-%" PRIu64 ".part", (long)getpid(), draft->number);
    return name;
}

int folder_begin(file_folder *folder, file_draft *draft) {
    char name[FILE_NAME_SIZE];
    do {
        draft->number = ++folder->drafts;
        draft->fd = openat(folder->fd, draft_name(draft, name),
                           O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (draft->fd < 0 && errno == EEXIST);
    return draft->fd < 0 ? -errno : 0;
}

void folder_discard(const file_folder *folder, file_draft *draft) {
    char name[FILE_NAME_SIZE];
    if (draft->fd >= 0)
        close(draft->fd);
    draft->fd = -1;
    unlinkat(folder->fd, draft_name(draft, name), 0);
}

/* One path segment of harmless characters, which is neither hidden nor like an option. */
static size_t make_stem(const char *text, char name[FILE_NAME_SIZE]) {
    static const char harmless[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    oklo_url url = {0};
    (void)oklo_url_parse(&url, oklo_slice_of(text)); /* It has been fetched, so it is valid. */
    snprintf(name, MAX_STEM + 1, "%.*s%.*s%s%.*s", OKLO_SLICE_FORMAT(url.authority),
             OKLO_SLICE_FORMAT(url.path), url.query.size ? "?" : "", (int)url.query.size,
             url.query.size ? url.query.data : "");
    size_t size = 0;
    for (; name[size]; size++)
        if (!strchr(harmless, name[size]) || (!size && strchr(".-", name[0])))
            name[size] = '_';
    return size;
}

/* A link fails if the name is taken. Where there are no links, as on FAT, it has to look first. */
static int claim_name(int folder, const char *draft, const char *name) {
    struct stat existing;
    if (linkat(folder, draft, folder, name, 0) == 0)
        return 0;
    if (errno == EEXIST || fstatat(folder, name, &existing, AT_SYMLINK_NOFOLLOW) == 0)
        return -EEXIST;
    return renameat(folder, draft, folder, name) ? -errno : 0;
}

int folder_keep(file_folder *folder, file_draft *draft, const char *url,
                char name[FILE_NAME_SIZE]) {
    char hidden[FILE_NAME_SIZE];
    size_t stem = make_stem(url, name);
    int error = close(draft->fd) ? -errno : claim_name(folder->fd, draft_name(draft, hidden), name);
    draft->fd = -1;
    /* One count for the whole run keeps the time linear, however often a name recurs. */
    while (error == -EEXIST) {
        snprintf(name + stem, FILE_NAME_SIZE - stem, ".%" PRIu64, ++folder->clashes);
        error = claim_name(folder->fd, hidden, name);
    }
    folder_discard(folder, draft);
    return error;
}

bool folder_error_lasts(int error) {
    bool is_this_file = error == -EFBIG || error == -ENAMETOOLONG || error == -EINVAL;
    bool is_shortage = error == -EMFILE || error == -ENFILE || error == -ENOMEM;
    return !is_this_file && !is_shortage && error != -EINTR;
}
