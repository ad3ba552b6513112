#include "files.h"

#include "cells.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <oklo/http/escape.h>
#include <oklo/http/url.h>
#include <oklo/net/text.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_STEM = 200, MAX_EXTENSION = 12 };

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
        snprintf(part, sizeof part, "%.*s", (int)end, path);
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

/* ---- Names ---- */

typedef struct file_name {
    char stem[MAX_STEM];
    size_t size;
    bool is_full;
    char extension[MAX_EXTENSION + 2]; /* With its dot. */
} file_name;

/* The size of the character with which the text begins, or 0 if it is not one for a name: ASCII
 * that a shell or a file system might act on, invalid UTF-8, or what controls or hides text. */
static size_t harmless_size(oklo_slice text) {
    unsigned char first = (unsigned char)text.data[0];
    if (first < 0x80)
        return isalnum(first) || first == '.' || first == '-';
    oklo_slice character = oklo_slice_make(text.data, first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4);
    char shown[4 * OKLO_TEXT_GROWTH];
    if (character.size > text.size || padding_at_start(character))
        return 0;
    char *end = oklo_text_escape(shown, character, OKLO_TEXT_PLAIN);
    return (size_t)(end - shown) == character.size ? character.size : 0;
}

/* A name is cut between characters, and is neither hidden nor like an option. */
static void add_to_stem(file_name *name, oklo_slice text) {
    while (text.size && !name->is_full) {
        size_t size = !name->size && is_one_of(text.data[0], ".-") ? 0 : harmless_size(text);
        oklo_slice character = size ? oklo_slice_make(text.data, size) : oklo_slice_of("_");
        text = text_from(text, size ? size : padding_at_start(text) ? padding_at_start(text) : 1);
        name->is_full = name->size + character.size > MAX_STEM;
        if (!name->is_full) {
            memcpy(name->stem + name->size, character.data, character.size);
            name->size += character.size;
        }
    }
}

/* A '%' that begins no escape stands for itself. */
static oklo_slice decode(oklo_slice text, char *out) {
    size_t size = 0;
    for (size_t i = 0; i < text.size; size++) {
        char byte[4];
        bool is_escape =
            text.data[i] == '%' && text.size - i >= 3 &&
            oklo_http_decode(oklo_slice_make(text.data + i, 3), byte, sizeof byte) == 1;
        out[size] = *(is_escape ? byte : text.data + i);
        i += is_escape ? 3 : 1;
    }
    return oklo_slice_make(out, size);
}

/* Of the dot and the letters and digits with which the path ends. That of "2401.12345" is 0. */
static size_t extension_size(oklo_slice path) {
    bool has_letter = false;
    for (size_t size = 1; size <= path.size && size <= MAX_EXTENSION + 1; size++) {
        unsigned char byte = (unsigned char)path.data[path.size - size];
        if (!isalnum(byte))
            return byte == '.' && has_letter ? size : 0;
        has_letter |= isalpha(byte) != 0;
    }
    return 0;
}

/* The extension is kept apart, so that the query, a cut and a number all come before it. */
static file_name make_name(const char *text) {
    char decoded[OKLO_URL_LIMIT];
    file_name name = {0};
    oklo_url url = {0};
    (void)oklo_url_parse(&url, oklo_slice_of(text)); /* It has been fetched, so it is valid. */
    oklo_slice path = decode(url.path, decoded);
    size_t stem = path.size - extension_size(path);
    if (stem < path.size && stem > 4 && memcmp(path.data + stem - 4, ".tar", 4) == 0 &&
        path.size - stem + 4 < sizeof name.extension)
        stem -= 4;
    memcpy(name.extension, path.data + stem, path.size - stem);
    add_to_stem(&name, url.authority);
    add_to_stem(&name, oklo_slice_make(path.data, stem));
    if (url.query.size) {
        add_to_stem(&name, oklo_slice_of("?"));
        add_to_stem(&name, decode(url.query, decoded));
    }
    return name;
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
    file_name parts = make_name(url);
    snprintf(name, FILE_NAME_SIZE, "%.*s%s", (int)parts.size, parts.stem, parts.extension);
    int error = close(draft->fd) ? -errno : claim_name(folder->fd, draft_name(draft, hidden), name);
    draft->fd = -1;
    /* One count for the whole run keeps the time linear, however often a name recurs. */
    while (error == -EEXIST) {
        snprintf(name + parts.size, FILE_NAME_SIZE - parts.size, ".%" PRIu64 "%s",
                 ++folder->clashes, parts.extension);
        error = claim_name(folder->fd, hidden, name);
    }
    folder_discard(folder, draft);
    return error;
}

bool folder_error_lasts(int error) {
    bool is_this_file =
        error == -EFBIG || error == -ENAMETOOLONG || error == -EINVAL || error == -EILSEQ;
    bool is_shortage = error == -EMFILE || error == -ENFILE || error == -ENOMEM;
    return !is_this_file && !is_shortage && error != -EINTR;
}
