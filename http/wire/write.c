#include "wire_private.h"

#include "../../net/stream/stream_private.h"

enum { SIZE_LINE_ROOM = OKLO_NUMBER_SIZE + 2, SMALL_CHUNK = 16 * 1024 };

bool oklo_http_field_is_allowed(oklo_http_field field) {
    return oklo_http_is_token(field.name) && oklo_http_is_value(field.value) &&
           !oklo_slice_is_nocase(field.name, "Content-Length") &&
           !oklo_slice_is_nocase(field.name, "Transfer-Encoding");
}

int oklo_http_append_line(oklo_loop *loop, oklo_buffer *lines, oklo_http_field field) {
    size_t size = oklo_http_field_size(field);
    if (size > lines->capacity - lines->size && oklo_buffer_reserve(loop, lines, size))
        return -ENOMEM;
    char *out = oklo_put_text(oklo_put_slice(lines->data + lines->size, field.name), ": ");
    oklo_put_text(oklo_put_slice(out, field.value), "\r\n");
    lines->size += size;
    return 0;
}

static int write_content(oklo_stream *stream, const oklo_http_piece *piece) {
    if (piece->kind == OKLO_HTTP_FILE)
        return oklo_stream_write_file(stream, piece->file, piece->offset, piece->size,
                                      piece->release, piece->context);
    if (piece->kind == OKLO_HTTP_REFERENCE)
        return oklo_stream_write_reference(stream, piece->data, (size_t)piece->size, piece->release,
                                           piece->context);
    return oklo_stream_write(stream, piece->data, (size_t)piece->size);
}

/* Half a chunk would corrupt the framing. */
static int end_on_error(oklo_stream *stream, int error) {
    if (error && error != -EPIPE)
        oklo_stream_abort(stream, error);
    return error;
}

int oklo_http_write_piece(oklo_stream *stream, const oklo_http_piece *piece, bool chunked) {
    if (!chunked || !piece->size)
        return write_content(stream, piece);
    size_t small =
        piece->kind == OKLO_HTTP_COPY && piece->size <= SMALL_CHUNK ? (size_t)piece->size : 0;
    char *start;
    int error = oklo_stream_reserve(stream, SIZE_LINE_ROOM + small + 2, &start);
    if (error)
        return error;
    char *out = oklo_put_text(oklo_put_number(start, piece->size, 16), "\r\n");
    if (small)
        out = oklo_put_text(oklo_put(out, piece->data, small), "\r\n");
    oklo_stream_commit(stream, (size_t)(out - start));
    if (small)
        return 0;
    oklo_stream_waive_limit(stream, true);
    error = end_on_error(stream, write_content(stream, piece));
    if (!error) /* The piece has been taken, so a failure from here on is for on_close to report. */
        end_on_error(stream, oklo_stream_write(stream, "\r\n", 2));
    oklo_stream_waive_limit(stream, false);
    return error;
}

int oklo_http_write_last_chunk(oklo_stream *stream, oklo_slice trailers) {
    char *start;
    oklo_stream_waive_limit(stream, true);
    int error = oklo_stream_reserve(stream, trailers.size + strlen("0\r\n\r\n"), &start);
    oklo_stream_waive_limit(stream, false);
    if (error)
        return error;
    char *end = oklo_put_text(oklo_put_slice(oklo_put_text(start, "0\r\n"), trailers), "\r\n");
    oklo_stream_commit(stream, (size_t)(end - start));
    return 0;
}
