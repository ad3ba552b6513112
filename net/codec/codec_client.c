/* A codec's client.
 *
 * A channel is a lease on a connection and the calls that use it. It exists only while it has
 * calls, so idle connections are the pool's business. Calls queue on their channel, and a task
 * writes them all at once: streams share one write buffer, so writing each as it was made would
 * cost a send whenever the caller turned to another service. */
#include "frame_private.h"

#include "../../reactor/support/spares_private.h"
#include "../connect/resolver_private.h"
#include "../stream/stream_private.h"

#include <stdio.h>

typedef struct codec_channel codec_channel;

typedef struct codec_client {
    oklo_service *service;
    const oklo_client_codec *codec;
    oklo_codec_client_options options;
    bool owns_pool;
    oklo_endpoint endpoint;
    codec_channel *pipeline; /* The channel that calls share, if there is one now. */
    size_t pending;          /* Calls, on all channels. */
    size_t lone_channels;    /* Those of calls that go alone. */
    uint32_t sequence;
    oklo_spares spare_calls, spare_channels;
    char host[OKLO_HOST_SIZE], name[OKLO_HOST_SIZE + sizeof "[]:65535"];
} codec_client;

struct codec_channel {
    codec_client *client;
    oklo_lease lease;
    oklo_link unsent, sent;
    /* Calls that succeed once the kernel has all of their bytes: those that are oneway, and those
     * that were answered early. */
    oklo_link leaving;
    uint64_t written, flushed; /* Bytes given to the stream, and those that the kernel has taken. */
    size_t depth;              /* Calls in `sent`. */
    size_t wanted;             /* Calls that have not been cancelled. */
    bool alone;
    oklo_service *keeper; /* From oklo_codec_keep_connection; its state points back here. */
    oklo_frame frame;
    oklo_task writer;
    oklo_timer timer;
};

typedef struct client_call {
    oklo_link link;
    oklo_codec_call for_codec;
    codec_channel *channel;
    oklo_future *promise; /* NULL once it is cancelled: the call only keeps its reply's place. */
    bool started;         /* It has been written to the stream. */
    uint64_t end;         /* The channel's `written` after its last byte. */
    oklo_result reply;    /* Only while it is leaving. */
} client_call;

static client_call *call_of(oklo_link *link) {
    return OKLO_CONTAINER_OF(link, client_call, link);
}

static codec_channel **kept_by(oklo_service *keeper) {
    return keeper->state;
}

/* ---- Ending calls and channels ---- */

static void free_call(codec_client *client, client_call *call) {
    client->pending--;
    oklo_spares_give(client->service->loop, &client->spare_calls, call);
}

static OKLO_INLINE void finish_call(client_call *call, oklo_result result) {
    if (call->promise) {
        oklo_future_settle(call->promise, result);
        call->channel->wanted--;
    }
    free_call(call->channel->client, call);
}

static void finish_calls(oklo_link *calls, int error) {
    for (oklo_link *link; (link = oklo_list_pop(calls));)
        finish_call(call_of(link),
                    (oklo_result){.error = error, .not_started = !call_of(link)->started});
}

static void finish_leaving(codec_channel *channel, int error) {
    for (oklo_link *link; (link = oklo_list_pop(&channel->leaving));) {
        client_call *call = call_of(link);
        if (error || !call->promise)
            oklo_result_free(channel->client->service->loop, &call->reply);
        finish_call(call, error ? (oklo_result){.error = error} : call->reply);
    }
}

/* Its lease must be over. This may free the client. */
static void free_channel(codec_channel *channel) {
    codec_client *client = channel->client;
    oklo_task_stop(&channel->writer);
    oklo_timer_stop(client->service->loop, &channel->timer);
    if (channel->keeper)
        *kept_by(channel->keeper) = NULL;
    if (client->pipeline == channel)
        client->pipeline = NULL;
    client->lone_channels -= channel->alone;
    oklo_spares_give(client->service->loop, &client->spare_channels, channel);
    oklo_service_close(client->service);
}

static void fail_channel(codec_channel *channel, int error) {
    finish_leaving(channel, error);
    finish_calls(&channel->sent, error);
    /* For a call that was not sent, that error would say that its own request is too large. */
    finish_calls(&channel->unsent, error == OKLO_EFRAME_TOO_LARGE ? OKLO_ECLOSED : error);
    oklo_pool_discard(&channel->lease);
    free_channel(channel);
}

/* ---- Waiting ---- */

static void on_timeout(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    codec_channel *channel = OKLO_CONTAINER_OF(timer, codec_channel, timer);
    oklo_stream *stream = channel->lease.stream;
    /* A reset, or what the kernel still holds could arrive after the next connection's calls. */
    if (stream)
        oklo_stream_abort(stream, OKLO_ERESPONSE_TIMEOUT);
    fail_channel(channel, stream ? OKLO_ERESPONSE_TIMEOUT : OKLO_ECONNECT_TIMEOUT);
}

static void restart_timer(codec_channel *channel) {
    oklo_time timeout = channel->client->options.timeout;
    if (channel->depth)
        timeout = oklo_time_add(timeout, call_of(channel->sent.next)->for_codec.wait);
    oklo_timer_start(channel->client->service->loop, &channel->timer, timeout, on_timeout);
}

/* After any change: gives the connection back if it is done with, or else sets how to wait. */
static void update_channel(codec_channel *channel) {
    oklo_loop *loop = channel->client->service->loop;
    oklo_stream *stream = channel->lease.stream;
    bool awaits_peer = !stream || channel->depth || !oklo_list_is_empty(&channel->leaving);
    if (!channel->wanted && !channel->keeper && (!stream || !awaits_peer)) {
        if (stream)
            oklo_pool_release(&channel->lease);
        else
            oklo_pool_discard(&channel->lease);
        free_channel(channel);
        return;
    }
    if (!awaits_peer && !oklo_stream_unsent(stream))
        oklo_timer_stop(loop, &channel->timer);
    else if (!oklo_timer_is_running(&channel->timer))
        restart_timer(channel);
    oklo_timer_set_background(loop, &channel->timer, !channel->wanted);
    if (stream)
        oklo_stream_set_background(stream, !channel->wanted);
}

/* ---- Writing ---- */

static bool can_write(const codec_channel *channel) {
    return !oklo_list_is_empty(&channel->unsent) && channel->lease.stream &&
           channel->depth < channel->client->options.max_pipeline &&
           !oklo_stream_is_full(channel->lease.stream);
}

/* A stream that has failed has dropped what was unsent, so then the last figure stands. */
static void count_flushed(codec_channel *channel) {
    if (oklo_stream_is_writable(channel->lease.stream))
        channel->flushed = channel->written - oklo_stream_unsent(channel->lease.stream);
}

static void on_write(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    codec_channel *channel = OKLO_CONTAINER_OF(task, codec_channel, writer);
    oklo_stream *stream = channel->lease.stream;
    while (can_write(channel)) {
        client_call *call = call_of(oklo_list_pop(&channel->unsent));
        oklo_list_append(call->for_codec.oneway ? &channel->leaving : &channel->sent, &call->link);
        if (call->for_codec.oneway)
            call->reply = (oklo_result){0};
        channel->depth += !call->for_codec.oneway;
        call->started = true;
        uint64_t before = oklo_stream_write_count(stream);
        int error = channel->client->codec->encode(stream, &call->for_codec);
        channel->written += oklo_stream_write_count(stream) - before;
        call->end = oklo_stream_is_writable(stream) ? channel->written : UINT64_MAX;
        /* After a send fails, replies may still be there to read. The stream then closes. */
        if (error && !(error == -EPIPE && !oklo_stream_is_writable(stream))) {
            fail_channel(channel, error);
            return;
        }
    }
    oklo_stream_send_now(stream);
    count_flushed(channel);
    if (oklo_stream_unsent(stream) && !oklo_list_is_empty(&channel->leaving))
        oklo_stream_request_drain(stream);
    else if (!oklo_stream_unsent(stream) && oklo_stream_is_writable(stream))
        finish_leaving(channel, 0);
    update_channel(channel);
}

static void write_soon(codec_channel *channel) {
    if (!oklo_link_is_listed(&channel->writer.link) && channel->lease.stream)
        oklo_task_defer(channel->client->service->loop, &channel->writer, on_write);
}

static void on_drain(oklo_stream *stream, void *context) {
    (void)stream;
    codec_channel *channel = context;
    finish_leaving(channel, 0);
    if (!channel->depth)
        oklo_timer_stop(channel->client->service->loop, &channel->timer);
    write_soon(channel);
}

/* ---- Reading ---- */

/* A server may answer before it has the whole request. A refusal stands at once, but a success
 * waits until the rest has gone, and is a failure if it cannot go. */
static void answer_call(codec_channel *channel, client_call *call, oklo_result reply) {
    oklo_stream *stream = channel->lease.stream;
    count_flushed(channel);
    if (call->end <= channel->flushed || reply.error || channel->keeper) {
        finish_call(call, reply);
        return;
    }
    call->reply = reply;
    oklo_list_append(&channel->leaving, &call->link);
    oklo_stream_request_drain(stream);
}

/* Answers the oldest call, if its reply is whole, and takes that from *input. */
static int read_reply(codec_channel *channel, oklo_slice *input) {
    codec_client *client = channel->client;
    if (!channel->depth)
        return OKLO_EFRAME;
    int error =
        oklo_frame_find(client->codec->scan, *input, &channel->frame, client->options.max_frame);
    if (error)
        return error;
    client_call *call = call_of(channel->sent.next);
    oklo_frame frame = channel->frame;
    oklo_result reply = {0};
    if (call->promise)
        error =
            client->codec->decode(client->service->loop, oklo_slice_make(input->data, frame.size),
                                  &call->for_codec, &reply);
    if (error)
        return error;
    /* An error leaves in doubt whatever state the kept connection had. */
    frame.is_last |= reply.error && call->for_codec.on_kept_connection;
    oklo_list_remove(&call->link);
    channel->depth--;
    answer_call(channel, call, reply);
    channel->frame = (oklo_frame){0};
    *input = oklo_slice_make(input->data + frame.size, input->size - frame.size);
    return frame.is_last ? OKLO_ECLOSED : 0;
}

static size_t on_data(oklo_stream *stream, const char *data, size_t size, void *context) {
    (void)stream;
    codec_channel *channel = context;
    oklo_slice input = {data, size};
    int error = 0;
    while (input.size && !error)
        error = read_reply(channel, &input);
    if (error && error != -EAGAIN) {
        fail_channel(channel, error);
        return size;
    }
    if (input.size == size)
        return 0;
    if (channel->depth)
        restart_timer(channel);
    if (can_write(channel))
        write_soon(channel);
    update_channel(channel);
    return size - input.size;
}

static void on_end(oklo_stream *stream, oklo_slice unused, void *channel) {
    (void)stream;
    fail_channel(channel, unused.size ? OKLO_ETRUNCATED : OKLO_ECLOSED);
}

static void on_close(oklo_stream *stream, int reason, void *channel) {
    (void)stream;
    fail_channel(channel, reason ? reason : OKLO_ECLOSED);
}

/* The channel's timer and max_frame stand in for the stream's limits. */
static const oklo_stream_handler handler = {.on_data = on_data,
                                            .on_end = on_end,
                                            .on_drain = on_drain,
                                            .on_close = on_close,
                                            .read_timeout = OKLO_NEVER,
                                            .write_timeout = OKLO_NEVER,
                                            .input_limit = SIZE_MAX,
                                            .output_limit = SIZE_MAX};

/* ---- Opening channels ---- */

static void on_lease(oklo_lease *lease, int error) {
    codec_channel *channel = OKLO_CONTAINER_OF(lease, codec_channel, lease);
    if (error) {
        fail_channel(channel, error);
        return;
    }
    oklo_timer_stop(channel->client->service->loop, &channel->timer);
    oklo_stream_set_handler(lease->stream, &handler, channel);
    write_soon(channel);
}

static int open_channel(codec_channel **result, codec_client *client, bool alone) {
    oklo_loop *loop = client->service->loop;
    if (alone && client->lone_channels >= OKLO_MAX(client->options.max_connections - 1, 1))
        return OKLO_EQUEUE_FULL;
    codec_channel *channel = oklo_spares_take(loop, &client->spare_channels, sizeof *channel);
    if (!channel)
        return -ENOMEM;
    *channel = (codec_channel){.client = client,
                               .lease = {.callback = on_lease, .label = client->codec->name},
                               .alone = alone};
    int error = oklo_pool_acquire(client->options.pool, &channel->lease, &client->endpoint);
    if (error) {
        oklo_loop_free(loop, channel);
        return error;
    }
    oklo_list_init(&channel->unsent);
    oklo_list_init(&channel->sent);
    oklo_list_init(&channel->leaving);
    oklo_service_hold(client->service);
    client->lone_channels += alone;
    if (!alone && client->options.max_pipeline > 1)
        client->pipeline = channel;
    if (channel->lease.stream)
        on_lease(&channel->lease, 0);
    *result = channel;
    return 0;
}

/* ---- Calls ---- */

static void on_cancel(oklo_loop *loop, void *context) {
    (void)loop;
    client_call *call = context;
    codec_channel *channel = call->channel;
    call->promise = NULL;
    call->for_codec.request = NULL;
    channel->wanted--;
    /* Unless it is shared, the connection is no use to anyone until a reply that may never come. */
    bool is_committed = call->started || call->for_codec.on_kept_connection;
    if (is_committed && channel != channel->client->pipeline) {
        fail_channel(channel, -ECANCELED);
        return;
    }
    if (!call->started) {
        oklo_list_remove(&call->link);
        free_call(channel->client, call);
    }
    update_channel(channel);
}

static int choose_channel(codec_client *client, client_call *call, codec_channel *kept) {
    if (oklo_loop_is_closing(client->service->loop))
        return -ECANCELED;
    int error = client->codec->prepare(&call->for_codec);
    if (error)
        return error;
    if (call->for_codec.size > client->options.max_frame)
        return OKLO_EFRAME_TOO_LARGE;
    call->channel = kept || call->for_codec.alone ? kept : client->pipeline;
    return call->channel ? 0 : open_channel(&call->channel, client, call->for_codec.alone);
}

static oklo_future *start_call(codec_client *client, const void *request,
                               const oklo_context *context, codec_channel *kept) {
    oklo_loop *loop = client->service->loop;
    if (oklo_service_is_late(client->service, context))
        return oklo_service_refuse(client->service, OKLO_EDEADLINE);
    if (client->pending >= client->options.max_pending && !kept)
        return oklo_service_refuse(client->service, OKLO_EQUEUE_FULL);
    client_call *call = oklo_spares_take(loop, &client->spare_calls, sizeof *call);
    if (!call)
        return NULL;
    client->pending++;
    call->for_codec = (oklo_codec_call){
        .request = request, .sequence = ++client->sequence, .on_kept_connection = kept != NULL};
    call->started = false;
    oklo_future *promise = call->promise = oklo_future_promise(loop, on_cancel, call);
    int error = promise ? choose_channel(client, call, kept) : -ENOMEM;
    if (error) {
        if (promise)
            oklo_future_settle(promise, (oklo_result){.error = error, .not_started = true});
        free_call(client, call);
        return promise;
    }
    codec_channel *channel = call->channel;
    if (kept) {
        *kept_by(kept->keeper) = NULL;
        kept->keeper = NULL;
    }
    oklo_list_append(&channel->unsent, &call->link);
    write_soon(channel);
    if (++channel->wanted == 1)
        update_channel(channel);
    return oklo_context_limit(context, promise);
}

static void free_request(oklo_loop *loop, oklo_result *result, void *request) {
    (void)result;
    oklo_loop_free(loop, request);
}

oklo_future *oklo_codec_call_and_free(oklo_service *service, void *request,
                                      const oklo_context *context) {
    if (!request)
        return NULL;
    return oklo_future_ensure(service->loop, oklo_service_call(service, request, context),
                              free_request, request);
}

/* ---- Kept connections ---- */

static oklo_future *call_keeper(oklo_service *keeper, void *request, const oklo_context *context) {
    codec_channel *channel = *kept_by(keeper);
    return channel ? start_call(channel->client, request, context, channel)
                   : oklo_service_refuse(keeper, OKLO_ECLOSED);
}

static void close_keeper(oklo_service *keeper) {
    if (*kept_by(keeper))
        fail_channel(*kept_by(keeper), -ECANCELED);
}

int oklo_codec_keep_connection(oklo_service **service, oklo_codec_call *call) {
    static const oklo_service_type type = {
        .call = call_keeper, .close = close_keeper, .state_size = sizeof(codec_channel *)};
    codec_channel *channel = OKLO_CONTAINER_OF(call, client_call, for_codec)->channel;
    int error = oklo_service_create(service, channel->client->service->loop, &type);
    if (error)
        return error;
    *kept_by(*service) = channel;
    channel->keeper = *service;
    return 0;
}

/* ---- The service ---- */

static oklo_future *call_client(oklo_service *service, void *request, const oklo_context *context) {
    return start_call(service->state, request, context, NULL);
}

static void close_client(oklo_service *service) {
    codec_client *client = service->state;
    if (client->owns_pool)
        oklo_pool_destroy(client->options.pool);
}

static void free_client(oklo_service *service) {
    codec_client *client = service->state;
    oklo_spares_free(service->loop, &client->spare_calls);
    oklo_spares_free(service->loop, &client->spare_channels);
}

static void set_endpoint(codec_client *client, const oklo_endpoint *endpoint) {
    const char *host = endpoint->host;
    snprintf(client->host, sizeof client->host, "%s", host);
    client->endpoint = *endpoint;
    client->endpoint.host = client->host;
    oklo_address address;
    if (oklo_address_parse(&address, host, endpoint->port) == 0)
        oklo_address_format(&address, client->name);
    else
        snprintf(client->name, sizeof client->name, "%s:%u", host, (unsigned)endpoint->port);
    client->service->name = client->name;
}

int oklo_codec_client_create(oklo_service **result, oklo_loop *loop, const oklo_client_codec *codec,
                             const oklo_endpoint *endpoint,
                             const oklo_codec_client_options *options) {
    static const oklo_service_type type = {.call = call_client,
                                           .close = close_client,
                                           .free = free_client,
                                           .state_size = sizeof(codec_client)};
    *result = NULL;
    oklo_service *service;
    int error = oklo_host_check(endpoint->host);
    if (!error)
        error = oklo_service_create(&service, loop, &type);
    if (error)
        return error;
    oklo_codec_client_options given = options ? *options : (oklo_codec_client_options){0};
    given.max_pipeline = OKLO_OR_DEFAULT(given.max_pipeline, OKLO_MAX(codec->max_pipeline, 1));
    given.max_pending = OKLO_OR_DEFAULT(given.max_pending, 65536);
    given.max_frame = oklo_frame_limit(given.max_frame);
    given.timeout = OKLO_OR_DEFAULT(given.timeout, 10 * OKLO_SECOND);
    given.max_connections = OKLO_OR_DEFAULT(given.max_connections, 64);
    codec_client *client = service->state;
    *client = (codec_client){
        .service = service, .codec = codec, .options = given, .owns_pool = !given.pool};
    set_endpoint(client, endpoint);
    service->protocol = codec->protocol;
    service->keeps_order = given.max_pipeline > 1;
    oklo_pool_options own = {.max_connections = given.max_connections,
                             .max_waiting = given.max_pending,
                             .connect.timeout = given.timeout};
    error = client->owns_pool ? oklo_pool_create(&client->options.pool, loop, &own) : 0;
    if (error)
        oklo_service_close(service);
    else
        *result = service;
    return error;
}
