/* Streams that share a bound on memory, such as a server's connections. A stream belongs to the
 * group that its handler names. It keeps the figures, and the group's owner makes the decisions. */
#ifndef OKLO_NET_STREAM_STREAM_GROUP_PRIVATE_H
#define OKLO_NET_STREAM_STREAM_GROUP_PRIVATE_H

#include "../../reactor/support/list_private.h"
#include "../stream.h"

typedef struct oklo_stream_group oklo_stream_group;

struct oklo_stream_group {
    size_t memory;       /* What its streams buffer, and what their owner holds for them. */
    size_t high_water;   /* From here up, each read needs leave from may_read. */
    oklo_link stalled;   /* The streams that were refused it, oldest first. */
    oklo_stream *leader; /* The owner's choice. It becomes NULL when that stream leaves. */
    bool (*may_read)(oklo_stream_group *group, oklo_stream *stream);
    /* Memory has changed while it is high or streams are stalled. It must not touch a stream. */
    void (*on_pressure)(oklo_stream_group *group);
};

/* Records that something which held `*charged` bytes now holds `size`. */
void oklo_stream_group_charge(oklo_stream_group *group, size_t *charged, size_t size);

/* The stream that has been stalled for longest, or NULL. */
oklo_stream *oklo_stream_group_first_stalled(const oklo_stream_group *group);

/* A stalled stream is not read, and its read timeout does not end it. */
bool oklo_stream_is_stalled(const oklo_stream *stream);
void oklo_stream_unstall(oklo_stream *stream);

/* What the stream itself has charged to its group. */
size_t oklo_stream_memory(const oklo_stream *stream);

/* How many bytes wait in the kernel to be read. One system call. */
size_t oklo_stream_arrived(const oklo_stream *stream);

/* A stream's lag is the bytes that its owner has expected of it, less those that it has since
 * received or sent. It stays between 0 and 2 MiB. */
void oklo_stream_expect(oklo_stream *stream, size_t size);
size_t oklo_stream_lag(const oklo_stream *stream);

/* Sends what the kernel has room for, without waiting to be told that it has any. */
void oklo_stream_try_sending(oklo_stream *stream);

/* How many of a loop's streams are in any group, and how many other descriptors it is known to
 * have: those that it watches, and the files that its streams are sending. */
void oklo_streams_count(oklo_loop *loop, size_t *grouped, size_t *others);

#endif
