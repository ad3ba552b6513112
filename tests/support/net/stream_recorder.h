/* One stream under test, whose handler notes what it is told. */
#ifndef OKLO_TESTS_SUPPORT_NET_STREAM_RECORDER_H
#define OKLO_TESTS_SUPPORT_NET_STREAM_RECORDER_H

#include "raw_peer.h"

#include <oklo/net/stream.h>

typedef struct stream_recorder {
    oklo_stream *stream;         /* NULL after on_close. */
    oklo_stream_handler handler; /* A test may change it, before or after opening. */
    bool by_lines;               /* Use one whole line for each call. */
    void (*after_data)(oklo_stream *stream);

    char text[256];  /* The first of the bytes that were used. */
    char unused[16]; /* The first of those that were left at the end. */
    size_t size;
    int calls, ends, drains, timeouts, closes, releases;
    int reason;
} stream_recorder;

extern stream_recorder recorder;

/* Starts afresh. The handler has every callback but on_timeout. */
void recorder_reset(void);
oklo_stream *recorder_open(int fd);
oklo_stream *recorder_connect(raw_peer *peer);

void recorder_count_timeout(oklo_stream *stream, void *context);
void recorder_count_release(void *context);

/* Steps the loop until on_close, which must come once and with that reason. */
void recorder_expect_close(int reason);

#endif
