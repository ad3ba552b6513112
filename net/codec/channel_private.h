/* What the two halves of a codec's client share. codec_client.c is the service, which checks each
 * call and chooses its channel; codec_channel.c carries calls over a connection. */
#ifndef OKLO_NET_CODEC_CHANNEL_PRIVATE_H
#define OKLO_NET_CODEC_CHANNEL_PRIVATE_H

#include "../../reactor/support/spares_private.h"
#include "frame_private.h"

typedef struct oklo_channel oklo_channel;

typedef struct oklo_codec_client {
    oklo_service *service;
    const oklo_client_codec *codec;
    oklo_codec_client_options options;
    oklo_pool *own_pool; /* NULL if the options gave one. */
    oklo_endpoint endpoint;
    oklo_channel *pipeline; /* The channel that calls share, if there is one now. */
    size_t pending;         /* Calls, on all channels. */
    size_t lone_channels;   /* Channels whose call goes alone. */
    uint32_t sequence;
    oklo_spares spare_calls, spare_channels;
    char host[OKLO_HOST_SIZE], name[OKLO_HOST_SIZE + sizeof "[]:65535"];
} oklo_codec_client;

/* A lease on a connection, and the calls that use it. It exists only while it has calls or a
 * keeper, so idle connections are the pool's business. */
struct oklo_channel {
    oklo_codec_client *client;
    oklo_lease lease;
    oklo_link queued;   /* Calls that have not been written to the stream. */
    oklo_link awaiting; /* Calls that wait for their replies, oldest first. */
    oklo_link flushing; /* Calls, oneway or answered early, that wait for their bytes to go. */
    size_t depth;       /* The calls in `awaiting`. */
    size_t wanted;      /* The calls that have not been cancelled. */
    uint64_t written, flushed; /* Bytes given to the stream, and those that the kernel has taken. */
    bool alone;
    oklo_channel **keeper; /* Where a kept connection's service points to it, or NULL. */
    oklo_frame frame;
    oklo_task writer;
    oklo_timer timer;
};

/* Queues a copy of the call on `channel`, or on a new one if that is NULL. */
oklo_future *oklo_channel_call(oklo_codec_client *client, oklo_channel *channel,
                               const oklo_codec_call *call);

/* The channel of a call that is being decoded. */
oklo_channel *oklo_channel_of(oklo_codec_call *call);

/* Fails its calls, closes its connection and frees it. This may free the client. */
void oklo_channel_fail(oklo_channel *channel, int error);

#endif
