/* Queues of URLs that wait in one temporary file, where memory has no room for them. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_SPILL_H
#define OKLO_HTTP_PROGRAMS_CRAWL_SPILL_H

#include <oklo/http/url.h>

enum { SPILL_BUFFER_SIZE = 2 * OKLO_URL_LIMIT };

/* Zeroed, it is empty. The file is made when the buffer first fills. */
typedef struct spill_file {
    bool is_open, is_full;
    int fd;
    uint32_t count;    /* Of URLs in all queues. At 0 the file starts afresh. */
    uint32_t written;  /* Bytes in the file. */
    uint32_t buffered; /* Bytes that follow those. */
    char buffer[SPILL_BUFFER_SIZE];
    char fetched[SPILL_BUFFER_SIZE];
} spill_file;

/* Zeroed, it is empty. */
typedef struct spill_queue {
    uint32_t first, last; /* Offsets. */
    uint32_t count;
} spill_queue;

/* Returns false, having taken nothing, if the file is at its limit or cannot be written. */
bool spill_push(spill_file *file, spill_queue *queue, uint64_t number, oklo_slice url);

/* Takes the first URL of a queue that has one. It is valid until the next call. Errors: pread's. */
int spill_pop(spill_file *file, spill_queue *queue, uint64_t *number, oklo_slice *url);

void spill_close(spill_file *file);

#endif
