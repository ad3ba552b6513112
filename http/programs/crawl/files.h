/* The files that bodies are written to. Errors are negative errno values. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_FILES_H
#define OKLO_HTTP_PROGRAMS_CRAWL_FILES_H

#include <oklo/net/slice.h>

enum { FILE_NAME_SIZE = 256 };

/* Blocks until all is written, even if another process has made `fd` non-blocking. */
int file_write(int fd, oklo_slice bytes);

/* Returns a file in $TMPDIR that has no name. */
int file_open_temporary(void);

/* The folder of --output. A body grows under a hidden name, and gets its own only when whole. */
typedef struct file_folder {
    int fd;
    uint64_t drafts, clashes;
} file_folder;

typedef struct file_draft {
    int fd; /* -1 if there is none. */
    uint64_t number;
} file_draft;

/* Makes the folder, and those above it, if need be. */
int folder_open(file_folder *folder, const char *path);

int folder_begin(file_folder *folder, file_draft *draft);

/* Gives the draft a name, made from the URL, that no file had. It is over, whatever the result. */
int folder_keep(file_folder *folder, file_draft *draft, const char *url, char name[FILE_NAME_SIZE]);

void folder_discard(const file_folder *folder, file_draft *draft);

/* Whether a failure to save lies with the folder or its disk, and not with one file or moment. */
bool folder_error_lasts(int error);

#endif
