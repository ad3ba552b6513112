#include "../buffer.h"

enum { MIN_CAPACITY = 128 };

int oklo_buffer_reserve(oklo_loop *loop, oklo_buffer *buffer, size_t extra) {
    if (extra <= buffer->capacity - buffer->size)
        return 0;
    if (extra > SIZE_MAX / 4 - buffer->size)
        return -ENOMEM;
    size_t capacity = buffer->capacity ? buffer->capacity * 2 : MIN_CAPACITY;
    if (capacity < buffer->size + extra)
        capacity = buffer->size + extra;
    char *data = oklo_loop_reallocate(loop, buffer->data, capacity);
    if (!data)
        return -ENOMEM;
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

int oklo_buffer_append(oklo_loop *loop, oklo_buffer *buffer, const void *data, size_t size) {
    int error = oklo_buffer_reserve(loop, buffer, size);
    if (error || !size)
        return error;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return 0;
}

void oklo_buffer_free(oklo_loop *loop, oklo_buffer *buffer) {
    oklo_loop_free(loop, buffer->data);
    *buffer = (oklo_buffer){0};
}
