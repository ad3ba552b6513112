/* The inside of a stream.
 *
 * An idle stream is one small struct. Bytes pass through two buffers that all of a loop's streams
 * share, and whatever cannot pass at once goes into a backlog that exists only while it is needed.
 *
 * Calls from the user only record what is wanted. oklo_stream_settle then does it: it sends, shuts
 * down and sets what the loop watches for, and never calls the user. */
#ifndef OKLO_NET_STREAM_STREAM_STATE_PRIVATE_H
#define OKLO_NET_STREAM_STREAM_STATE_PRIVATE_H

#include "../buffer.h"
#include "stream_private.h"

enum {
    OKLO_STREAM_READ_AHEAD = 4096, /* A paused stream reads while it holds less than this. */
    OKLO_STREAM_LAG_UNIT = 512,
    OKLO_STREAM_MAX_LAG = 4095
};

typedef struct oklo_backlog {
    oklo_stream *stream;
    oklo_task owed_callbacks; /* Calls on_drain, or offers held input, without an event. */

    oklo_buffer input;
    size_t input_used;  /* From its front. The rest is "held". */
    bool input_is_lent; /* To on_data, which is running. */
    int input_error;    /* What ends the stream once the held input has been offered. */

    oklo_link output;    /* Segments; see stream_output.c. */
    uint64_t waiting;    /* Bytes in them. */
    size_t copied;       /* Those of the bytes that are in our own memory. */
    size_t queue_memory; /* All that the segments take up. */
    size_t files;        /* The segments that keep a file open. */
    bool blocked;        /* The kernel has no room, so sending waits for an event. */
    oklo_timer write_timer;
    oklo_time progressed_at; /* The write timeout counts from here. */

    size_t charged; /* To the stream's group. */
    oklo_link stalled_link;

    const oklo_transport *transport;
    void *session;
    unsigned handshake_wants; /* The readiness that the handshake waits for; 0 once it is done. */
} oklo_backlog;

/* What a loop's streams share. */
typedef struct oklo_stream_hub {
    oklo_resource resource;
    oklo_loop *loop;
    oklo_stream *current; /* The stream whose callbacks are running. It is settled after them. */

    /* `output` holds `gathered` bytes of one stream's, which follow any in its backlog. */
    oklo_stream *writer;
    size_t gathered;
    size_t gather_limit;      /* Up to here, a write needs no other check. */
    size_t burst;             /* Bytes sent since the stream became the writer. */
    bool reserved_in_backlog; /* The space that awaits a commit was too large for `output`. */

    oklo_task chores;   /* Settles the writer, and calls back for these two lists. */
    oklo_link released; /* Segments that have been sent or dropped. */
    oklo_link ended;    /* Streams that await on_close. */
    oklo_backlog *spare;
    size_t grouped, files; /* Streams that are in a group; files that all streams have queued. */

    char output[OKLO_STREAM_BUFFER_SIZE];
    char input[OKLO_STREAM_BUFFER_SIZE];
} oklo_stream_hub;

struct oklo_stream {
    union {
        oklo_watcher watcher;
        oklo_link ended_link;
    };
    oklo_timer read_timer;
    oklo_stream_hub *hub;
    const oklo_stream_handler *handler;
    void *context;
    oklo_backlog *backlog;
    int reason; /* Why it has ended; or why a send failed, while the last input is still read. */

    unsigned is_socket : 1, background : 1;
    unsigned is_shared : 1;    /* Others may expect it to block, as with standard output. */
    unsigned from_parent : 1;  /* It came through a fork, so the connection is not ours alone. */
    unsigned own_deadline : 1; /* The read deadline is the owner's, not the read timeout's. */
    unsigned is_patient : 1;   /* Its timeouts default to none, as for a child's pipes. */
    unsigned paused : 1;
    unsigned redeliver : 1;     /* Unused input is to be offered again without waiting for more. */
    unsigned input_ended : 1;   /* The peer's end has been read... */
    unsigned end_delivered : 1; /* ...and on_end has been called. */
    unsigned full : 1;          /* on_drain is owed. */
    unsigned output_closed : 1; /* No more writes are taken... */
    unsigned output_ended : 1;  /* ...and the end has been sent. */
    unsigned closing : 1;       /* The user has let go: input is discarded. */
    unsigned ended : 1;         /* The descriptor is closed. */
    unsigned limit_waived : 1;  /* Writes are taken past output_limit. */
    unsigned postponed : 1;     /* A timeout has been put off once because the loop stalled. */
    unsigned end_guarded : 1;   /* See oklo_stream_guard_end. */
    unsigned marked : 1;        /* For the owner, who may keep no other state for an idle stream. */
    unsigned lag : 12;          /* In lag units; see oklo_stream_lag. */
};

/* oklo_stream_open for O_RDONLY, O_WRONLY or O_RDWR, whatever the descriptor would allow. */
int oklo_stream_open_for(oklo_stream **stream, oklo_loop *loop, int fd, int access,
                         const oklo_stream_handler *handler, void *context);
/* For a stream that has no owner to tell. */
extern const oklo_stream_handler oklo_stream_no_handler;
/* Makes a stream that begins as a copy of `model`, and watches `fd`. */
int oklo_stream_start(oklo_stream **stream, oklo_loop *loop, int fd, const oklo_stream *model);
void oklo_stream_settle(oklo_stream *stream);
/* Closes the descriptor, and queues on_close. Harmless on a stream that has ended. */
void oklo_stream_end(oklo_stream *stream, int reason, bool reset);
/* Has a read deadline that is running wait for at least a whole read timeout from now. */
void oklo_stream_extend_read_timeout(oklo_stream *stream);

oklo_stream_hub *oklo_stream_hub_of(oklo_loop *loop);
void oklo_stream_schedule_chores(oklo_stream_hub *hub);
/* Returns NULL, and ends the stream, if there is no memory for one. */
oklo_backlog *oklo_stream_need_backlog(oklo_stream *stream);
void oklo_stream_stop_backlog_callbacks(oklo_stream *stream);
void oklo_stream_give_up_backlog(oklo_stream *stream);

/* These go round any change of the handler's group. */
void oklo_stream_join_group(oklo_stream *stream);
void oklo_stream_leave_group(oklo_stream *stream);
/* Tells the group what the backlog now holds. */
void oklo_stream_charge(oklo_stream *stream);
/* For when the group's memory is high. If the answer is no, the stream is stalled. */
bool oklo_stream_ask_to_read(oklo_stream *stream);

static inline void oklo_stream_note_traffic(oklo_stream *stream, size_t size) {
    if (OKLO_UNLIKELY(stream->lag))
        stream->lag = (stream->lag - OKLO_MIN(stream->lag, size / OKLO_STREAM_LAG_UNIT)) &
                      OKLO_STREAM_MAX_LAG;
}

/* `count` is the result of a read into the shared buffer. */
void oklo_stream_take_input(oklo_stream *stream, ssize_t count);
void oklo_stream_deliver_held(oklo_stream *stream);

/* `result` is that of a send of the gathered bytes which did not take them all. */
void oklo_stream_keep_unsent(oklo_stream *stream, ssize_t result);
/* Sends what is gathered and queued, as far as the kernel takes it. */
void oklo_stream_flush(oklo_stream *stream);
void oklo_stream_drop_output(oklo_stream *stream);
void oklo_stream_run_releases(oklo_stream_hub *hub);

/* A stream that is inside a callback, or has gathered output, is about to be settled anyway. */
static inline void oklo_stream_settle_soon(oklo_stream *stream) {
    if (stream != stream->hub->current && stream != stream->hub->writer)
        oklo_stream_settle(stream);
}

static inline size_t oklo_stream_held(const oklo_stream *stream) {
    return stream->backlog ? stream->backlog->input.size - stream->backlog->input_used : 0;
}

static inline uint64_t oklo_stream_waiting(const oklo_stream *stream) {
    return stream->backlog ? stream->backlog->waiting : 0;
}

static inline const oklo_transport *oklo_stream_transport(const oklo_stream *stream) {
    return stream->backlog ? stream->backlog->transport : NULL;
}

static inline bool oklo_stream_can_deliver(const oklo_stream *stream) {
    return !stream->paused && !stream->closing && !stream->ended;
}

static inline bool oklo_stream_puts_input_first(const oklo_stream *stream) {
    return stream->handler->input_before_failure && !stream->closing && !stream->end_delivered;
}

static inline bool oklo_stream_would_block(ssize_t result) {
    return result == -EAGAIN || result == -EINTR;
}

static inline oklo_time oklo_stream_default_timeout(const oklo_stream *stream) {
    return stream->is_patient ? OKLO_NEVER : 60 * OKLO_SECOND;
}

static inline oklo_time oklo_stream_read_timeout(const oklo_stream *stream) {
    return OKLO_OR_DEFAULT(stream->handler->read_timeout, oklo_stream_default_timeout(stream));
}

#endif
