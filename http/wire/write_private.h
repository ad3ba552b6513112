/* The parts of writing a message that requests and responses share. */
#ifndef OKLO_HTTP_WIRE_WRITE_PRIVATE_H
#define OKLO_HTTP_WIRE_WRITE_PRIVATE_H

#include "../../net/buffer.h"
#include "../../net/stream.h"
#include "../field.h"

/* Whether a caller may add this field: it is well formed, and is not Content-Length or
 * Transfer-Encoding, which are the library's to write. */
bool oklo_http_field_is_allowed(oklo_http_field field);

/* The size of its line: "Name: value" and CRLF. */
static inline size_t oklo_http_field_size(oklo_http_field field) {
    return field.name.size + field.value.size + 4;
}

/* Appends the field's line, unchecked. Errors: -ENOMEM. */
int oklo_http_append_line(oklo_loop *loop, oklo_buffer *lines, oklo_http_field field);

/* A piece of a body: bytes to copy, bytes to borrow, or part of a file. */
typedef struct oklo_http_piece {
    enum { OKLO_HTTP_COPY, OKLO_HTTP_REFERENCE, OKLO_HTTP_FILE } kind;
    const void *data;
    uint64_t size;
    int file;
    uint64_t offset;
    oklo_release_callback *release;
    void *context;
} oklo_http_piece;

/* Writes the piece, as a chunk if `chunked`; an empty one adds nothing to the stream. After an
 * error the piece is still the caller's, and either nothing was written or the stream has been
 * ended. */
int oklo_http_write_piece(oklo_stream *stream, const oklo_http_piece *piece, bool chunked);

/* Ends a chunked body. `trailers` is zero or more lines from oklo_http_append_line. */
int oklo_http_write_last_chunk(oklo_stream *stream, oklo_slice trailers);

#endif
