/* Records are only appended, and each is linked from the one before it in its queue. */
#include "spill.h"

#include "files.h"

#include <errno.h>
#include <unistd.h>

/* A list that never ends must not fill the disk. One read gets a record of the usual size. */
enum { MAX_FILE_SIZE = 1 << 30, USUAL_RECORD_SIZE = 256 };

/* The URL's bytes follow it. */
typedef struct record {
    uint32_t next, size;
    uint64_t number;
} record;

static bool write_at(const spill_file *file, const void *data, size_t size, uint32_t offset) {
    return pwrite(file->fd, data, size, (off_t)offset) == (ssize_t)size;
}

static bool flush(spill_file *file) {
    if (!file->is_open)
        file->fd = file_open_temporary();
    file->is_open = file->fd >= 0;
    if (!file->is_open || file->written + file->buffered > MAX_FILE_SIZE ||
        !write_at(file, file->buffer, file->buffered, file->written))
        return false;
    file->written += file->buffered;
    file->buffered = 0;
    return true;
}

static bool link_record(spill_file *file, uint32_t offset, uint32_t next) {
    if (offset < file->written)
        return write_at(file, &next, sizeof next, offset);
    memcpy(file->buffer + (offset - file->written), &next, sizeof next);
    return true;
}

bool spill_push(spill_file *file, spill_queue *queue, uint64_t number, oklo_slice url) {
    record head = {.size = (uint32_t)url.size, .number = number};
    size_t size = sizeof head + url.size;
    if (!file->is_full && size > sizeof file->buffer - file->buffered)
        file->is_full = !flush(file);
    uint32_t offset = file->written + file->buffered;
    if (file->is_full || size > sizeof file->buffer ||
        (queue->count && !link_record(file, queue->last, offset)))
        return false;
    memcpy(file->buffer + file->buffered, &head, sizeof head);
    memcpy(file->buffer + file->buffered + sizeof head, url.data, url.size);
    file->buffered += (uint32_t)size;
    file->count++;
    if (!queue->count++)
        queue->first = offset;
    queue->last = offset;
    return true;
}

static int fetch_record(spill_file *file, uint32_t offset) {
    record head;
    ssize_t count = pread(file->fd, file->fetched, USUAL_RECORD_SIZE, (off_t)offset);
    memcpy(&head, file->fetched, sizeof head);
    size_t size = sizeof head + head.size;
    if (count == USUAL_RECORD_SIZE && size > USUAL_RECORD_SIZE && size <= sizeof file->fetched)
        count = pread(file->fd, file->fetched, size, (off_t)offset);
    if (count < 0)
        return -errno;
    return (size_t)count < size ? -EIO : 0;
}

int spill_pop(spill_file *file, spill_queue *queue, uint64_t *number, oklo_slice *url) {
    bool is_written = queue->first < file->written;
    int error = is_written ? fetch_record(file, queue->first) : 0;
    if (error)
        return error;
    const char *bytes = is_written ? file->fetched : file->buffer + (queue->first - file->written);
    record head;
    memcpy(&head, bytes, sizeof head);
    *number = head.number;
    *url = oklo_slice_make(bytes + sizeof head, head.size);
    queue->first = head.next;
    queue->count--;
    if (!--file->count)
        spill_close(file);
    return 0;
}

void spill_close(spill_file *file) {
    if (file->is_open)
        close(file->fd);
    file->is_open = file->is_full = false;
    file->written = file->buffered = 0;
}
