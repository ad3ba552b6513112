/* A buffered, two-way stream of bytes over a socket or a pipe.
 *
 * Input is lent to the handler, and only what it leaves is copied. Output is gathered and sent when
 * the current callback or turn is over. An idle stream holds no buffer.
 *
 * A stream ends in exactly one on_close, and is freed when that returns. No callback runs from
 * inside a call that is made here. */
#ifndef OKLO_NET_STREAM_H
#define OKLO_NET_STREAM_H

#include "../reactor/loop.h"
#include "slice.h"
#include "transport.h"

OKLO_BEGIN_DECLS

typedef struct oklo_stream oklo_stream;

/* Shared by any number of streams, and must outlive them. Every member is optional. */
typedef struct oklo_stream_handler {
    /* Returns how many bytes it has used. It is called again with the rest for as long as it uses
     * some; what it leaves is offered again in front of the next input. Default: discard. */
    size_t (*on_data)(oklo_stream *stream, const char *data, size_t size, void *context);

    /* The peer has sent all that it will; `unused` is what on_data left, such as a last line with
     * no newline. Writing still works. Default: oklo_stream_close. */
    void (*on_end)(oklo_stream *stream, oklo_slice unused, void *context);

    /* The stream was full, and has sent everything. */
    void (*on_drain)(oklo_stream *stream, void *context);

    /* The read deadline has passed. Default: the stream ends with OKLO_EREAD_TIMEOUT. */
    void (*on_timeout)(oklo_stream *stream, void *context);

    /* `reason` is 0 after a clean close, or else the error. */
    void (*on_close)(oklo_stream *stream, int reason, void *context);

    /* The longest that nothing may arrive or be sent. It does not run while the stream is paused
     * or has output waiting. Default 60 s; OKLO_NEVER for none. */
    oklo_time read_timeout;
    /* The longest that waiting output may make no progress: OKLO_EWRITE_TIMEOUT. Default 60 s. */
    oklo_time write_timeout;
    /* The largest message. on_data is never offered more; if it uses none of that much and more has
     * come, -EMSGSIZE ends the stream. Default 1 MiB. */
    size_t input_limit;
    /* With this many copied bytes waiting, further writes fail with -ENOBUFS. Default 16 MiB. */
    size_t output_limit;

    struct oklo_stream_group *group; /* Private: leave it NULL. */
    /* A failure of the connection waits, as its end does, behind the input that a pause has held
     * back. Default: the stream ends at once, for an owner that only wants to know. */
    bool input_before_failure;
} oklo_stream_handler;

/* Takes over a connected socket, a pipe, a terminal or a file. Unless it is 0, 1 or 2, it is made
 * to close on exec and, if a socket, non-blocking. The others may be shared with other programs, so
 * they keep their mode, at the cost of three more system calls for each read or write of one that
 * blocks. On failure `fd` is still the caller's, and unchanged.
 * Errors: -EBADF, -ENOMEM, -ECANCELED during teardown. */
int oklo_stream_open(oklo_stream **stream, oklo_loop *loop, int fd,
                     const oklo_stream_handler *handler, void *context);

/* Puts a transport under a socket's stream that has no input or output waiting. Writes queue until
 * its handshake is done, and a failed handshake ends the stream. `host` is as in transport.h.
 * Errors: -EBUSY, -ENOMEM, -EPIPE, or those of the transport's open. */
int oklo_stream_set_transport(oklo_stream *stream, const oklo_transport *transport,
                              const char *host);

/* The transport's session (OpenSSL's `SSL *`), borrowed. NULL without one, or after the end. */
void *oklo_stream_session(const oklo_stream *stream);

/* Hands the stream, with its unused input, to another handler, and resumes it. */
void oklo_stream_set_handler(oklo_stream *stream, const oklo_stream_handler *handler,
                             void *context);
void oklo_stream_set_context(oklo_stream *stream, void *context);
const oklo_stream_handler *oklo_stream_handler_of(const oklo_stream *stream);
void *oklo_stream_context(const oklo_stream *stream);

/* The loop that it was opened on. */
oklo_loop *oklo_stream_loop(const oklo_stream *stream);

/* For addresses and socket options. It is -1 once the stream has ended. */
int oklo_stream_fd(const oklo_stream *stream);

/* A stream in the background does not keep the loop alive, unless it has output waiting. */
void oklo_stream_set_background(oklo_stream *stream, bool background);

/* Visits each of the loop's open streams, the library's too: tell yours by their handler. The
 * visitor may end any stream. It takes time in proportion to the highest descriptor. */
void oklo_streams_each(oklo_loop *loop, void (*visit)(oklo_stream *stream, void *context),
                       void *context);

/* ---- Reading ---- */

/* Holds back on_data and on_end, so that the peer soon has to wait. It still reads a little ahead,
 * and so notices a reset. */
void oklo_stream_pause(oklo_stream *stream);

/* Offers any unused input again, and restarts the read timeout. */
void oklo_stream_resume(oklo_stream *stream);

/* Replaces the read deadline until the read timeout restarts, which it does with more input, and
 * as output that had to wait is sent. OKLO_NEVER lifts it. */
void oklo_stream_set_deadline(oklo_stream *stream, oklo_time deadline);

/* Whether there is no input, end or error to deliver, not even in the kernel. One system call. */
bool oklo_stream_is_quiet(oklo_stream *stream);

/* ---- Writing ----
 * Errors: -EPIPE after a shutdown, a close or a failure; -ENOBUFS past output_limit; -ENOMEM, which
 * also ends the stream. A failure to send is reported by on_close. */

/* Takes all of the bytes, copying what cannot be sent at once. */
int oklo_stream_write(oklo_stream *stream, const void *data, size_t size);

/* The same for a string. */
static inline int oklo_stream_write_text(oklo_stream *stream, const char *text) {
    return oklo_stream_write(stream, text, strlen(text));
}

/* To compose output in place: *space has room for `size` bytes, and the next call into the library
 * must be oklo_stream_commit with how many were used. */
int oklo_stream_reserve(oklo_stream *stream, size_t size, char **space);
void oklo_stream_commit(oklo_stream *stream, size_t size);

/* Runs once, when borrowed bytes or a borrowed file have been sent or dropped. */
typedef void oklo_release_callback(void *context);

/* Sends bytes without copying them. `release` may be NULL. */
int oklo_stream_write_reference(oklo_stream *stream, const void *data, size_t size,
                                oklo_release_callback *release, void *context);

/* Sends part of a regular file, which it borrows, by sendfile where there is one. If the file turns
 * out shorter, the stream ends with OKLO_ETRUNCATED. */
int oklo_stream_write_file(oklo_stream *stream, int file, uint64_t offset, uint64_t size,
                           oklo_release_callback *release, void *context);

/* Whether a producer should stop until on_drain: 64 KiB or two files are waiting, or it has had its
 * share of the turn. Once the stream cannot be written to it is full for good, and on_drain never
 * comes. */
bool oklo_stream_is_full(const oklo_stream *stream);

/* Has on_drain called once all that was written has been sent, however little that is. The stream
 * is full until then. */
void oklo_stream_request_drain(oklo_stream *stream);

/* Sends what the kernel has room for, without waiting for the end of the callback or turn.
 * Returns 0, or the error that the stream has failed with, which on_close reports too. */
int oklo_stream_send_now(oklo_stream *stream);

/* How many bytes have been written and not yet handed to the kernel. A failure drops them. */
uint64_t oklo_stream_unsent(const oklo_stream *stream);

/* ---- Ending ---- */

/* Half-close: sends what is waiting, then the end. Reading goes on, and the stream closes by itself
 * once the peer's end has come too. */
void oklo_stream_shutdown(oklo_stream *stream);

/* Sends what is waiting, then closes; only on_close is still called. Closing a socket with input
 * unread would reset it and could destroy that output, so first it discards input until the peer's
 * end, for at most 5 s or the write timeout. */
void oklo_stream_close(oklo_stream *stream);

/* Closes a stream that oklo_stream_is_quiet, and says whether it did. It waits for the peer's end
 * only while output is still on its way, so an idle client does not hold up a server's exit. */
bool oklo_stream_close_if_quiet(oklo_stream *stream);

/* Closes the descriptor now and drops what is waiting; on_close follows with `reason`. Any reason
 * but 0 resets a TCP connection, so that the peer cannot take it for a clean end. Whatever the
 * reason, a transport sends no farewell. */
void oklo_stream_abort(oklo_stream *stream, int reason);

OKLO_END_DECLS
#endif
