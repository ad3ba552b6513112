/* A codec's server.
 *
 * Each request becomes a call at once, and waits in its connection's list until those before it
 * have been answered. A task writes a connection's replies together, as the client does requests.
 * A connection's record lasts until both its stream and its calls have ended. */
#include "frame_private.h"

#include "../../reactor/support/spares_private.h"
#include "../socket/connections_private.h"
#include "../stream/stream_private.h"

struct oklo_codec_server {
    oklo_resource resource;
    oklo_loop *loop;
    oklo_service *service;
    const oklo_server_codec *codec;
    oklo_codec_server_options options;
    oklo_stream_handler handler;
    oklo_connections connections;
    oklo_link oneway_calls; /* These outlive their clients, but not the grace of a close. */
    oklo_spares spare_calls;
    oklo_future *closed; /* The promise of oklo_codec_server_close, unless it was cancelled. */
};

typedef struct server_connection {
    oklo_codec_server *server;
    oklo_stream *stream; /* NULL once it has ended. */
    oklo_link calls;
    size_t call_count, call_bytes;
    size_t calls_left; /* Counts down while the server closes, and is 0 after the last request. */
    bool hung_up;      /* No more is read or written. */
    oklo_frame frame;
    oklo_time frame_deadline; /* 0 between frames. */
    oklo_task updater;
} server_connection;

typedef struct server_call {
    oklo_link link;
    server_connection *connection;
    oklo_codec_request request;
    size_t size;
    oklo_future *future; /* NULL once `result` is set. */
    oklo_result result;
} server_call;

static server_call *call_of(oklo_link *link) {
    return OKLO_CONTAINER_OF(link, server_call, link);
}

static oklo_codec_server *server_of(oklo_connections *connections) {
    return OKLO_CONTAINER_OF(connections, oklo_codec_server, connections);
}

static void set_call_bytes(server_connection *connection, size_t size) {
    oklo_stream_group_charge(&connection->server->connections.group, &connection->call_bytes, size);
}

/* ---- Ending ---- */

static void free_server(oklo_resource *resource) {
    oklo_codec_server *server = OKLO_CONTAINER_OF(resource, oklo_codec_server, resource);
    oklo_resource_detach(resource);
    oklo_connections_stop(&server->connections);
    oklo_spares_free(server->loop, &server->spare_calls);
    oklo_loop_free(server->loop, server);
}

static void on_empty(oklo_connections *connections) {
    oklo_codec_server *server = server_of(connections);
    oklo_service_close(server->service);
    if (server->closed)
        oklo_future_settle(server->closed, (oklo_result){0});
    free_server(&server->resource);
}

static void free_connection_if_over(server_connection *connection) {
    oklo_codec_server *server = connection->server;
    if (connection->stream || connection->call_count)
        return;
    oklo_task_stop(&connection->updater);
    oklo_loop_free(server->loop, connection);
    oklo_connections_forget(&server->connections);
}

static void free_call(server_call *call) {
    server_connection *connection = call->connection;
    oklo_loop *loop = connection->server->loop;
    oklo_list_remove(&call->link);
    connection->call_count--;
    set_call_bytes(connection, connection->call_bytes - call->size);
    oklo_result_free(loop, &call->result);
    if (call->request.destroy)
        call->request.destroy(loop, call->request.value);
    oklo_spares_give(loop, &connection->server->spare_calls, call);
}

/* A call that is under way is freed by its callback, which comes later. */
static void cancel_calls(oklo_link *calls, int reason) {
    for (oklo_link *link; (link = oklo_list_pop(calls));) {
        if (call_of(link)->future)
            oklo_future_interrupt(call_of(link)->future, reason);
        else
            free_call(call_of(link));
    }
}

/* ---- Replying ---- */

/* Cancels the calls that wait to be answered, and lets the replies that were written go out. */
static void hang_up(server_connection *connection, int reason) {
    connection->hung_up = true;
    cancel_calls(&connection->calls, reason);
    if (connection->stream)
        oklo_stream_close(connection->stream);
}

/* Writes the replies that are ready and next in order. It does so even to a stream that is full,
 * because there they count toward max_memory. */
static void write_replies(server_connection *connection) {
    while (!oklo_list_is_empty(&connection->calls) && !call_of(connection->calls.next)->future) {
        server_call *call = call_of(connection->calls.next);
        int error = connection->server->codec->encode(connection->stream, call->request.value,
                                                      &call->result);
        free_call(call);
        if (error)
            hang_up(connection, error);
    }
}

static bool has_room(const server_connection *connection) {
    const oklo_codec_server_options *options = &connection->server->options;
    return connection->call_count < options->max_pipeline &&
           connection->call_bytes < options->max_frame && connection->calls_left &&
           !oklo_stream_is_full(connection->stream);
}

/* After any change: sends replies, reads on if there is room, and closes if nothing is left. */
static void on_update(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    server_connection *connection = OKLO_CONTAINER_OF(task, server_connection, updater);
    write_replies(connection);
    if (connection->hung_up)
        return;
    oklo_stream_send_now(connection->stream);
    if (has_room(connection))
        oklo_stream_resume(connection->stream);
    if (!connection->call_count && !connection->frame_deadline)
        oklo_stream_restart_read_timeout(connection->stream);
    if (!oklo_list_is_empty(&connection->calls))
        return;
    bool closed = oklo_connections_are_closing(&connection->server->connections) &&
                  !connection->frame_deadline && oklo_stream_close_if_quiet(connection->stream);
    if (closed || !connection->calls_left)
        hang_up(connection, -ECANCELED);
}

static void update_soon(server_connection *connection) {
    oklo_task_defer(connection->server->loop, &connection->updater, on_update);
}

static void on_result(oklo_loop *loop, oklo_result *result, void *context) {
    (void)loop;
    server_call *call = context;
    server_connection *connection = call->connection;
    call->future = NULL;
    call->result = oklo_result_take(result);
    if (call->request.oneway || connection->hung_up)
        free_call(call);
    update_soon(connection);
    free_connection_if_over(connection);
}

static void on_drain(oklo_stream *stream, void *connection) {
    (void)stream;
    update_soon(connection);
}

/* ---- Reading ---- */

static oklo_future *call_service(oklo_codec_server *server, const oklo_codec_request *request) {
    if (request->refusal)
        return oklo_service_refuse(server->service, request->refusal);
    oklo_time timeout =
        OKLO_MIN(OKLO_OR_DEFAULT(request->timeout, OKLO_NEVER), server->options.call_timeout);
    oklo_context context = {.deadline = oklo_time_add(oklo_loop_now(server->loop), timeout)};
    return oklo_future_deadline(oklo_service_call(server->service, request->value, &context),
                                context.deadline);
}

static int start_call(server_connection *connection, oklo_slice frame) {
    oklo_codec_server *server = connection->server;
    oklo_loop *loop = server->loop;
    server_call *call = oklo_spares_take(loop, &server->spare_calls, sizeof *call);
    if (!call)
        return -ENOMEM;
    *call = (server_call){.connection = connection,
                          .size = frame.size,
                          .request.oneway_methods = server->options.oneway_methods};
    int error = server->codec->decode(loop, frame, &call->request);
    if (error) {
        oklo_spares_give(loop, &server->spare_calls, call);
        return error;
    }
    oklo_list_append(call->request.oneway ? &server->oneway_calls : &connection->calls,
                     &call->link);
    connection->call_count++;
    set_call_bytes(connection, connection->call_bytes + frame.size);
    oklo_stream_begin_request(connection->stream);
    connection->calls_left -= oklo_connections_are_closing(&server->connections);
    if (call->request.refusal)
        connection->calls_left = 0;
    call->future = call_service(server, &call->request);
    if (oklo_future_then(call->future, on_result, call))
        on_result(loop, &(oklo_result){.error = -ENOMEM}, call);
    return 0;
}

static void answer_and_hang_up(server_connection *connection, int reason) {
    write_replies(connection);
    hang_up(connection, reason);
}

static size_t on_data(oklo_stream *stream, const char *data, size_t size, void *context) {
    server_connection *connection = context;
    oklo_codec_server *server = connection->server;
    if (!connection->frame_deadline && !has_room(connection)) {
        oklo_stream_pause(stream);
        return 0;
    }
    int error = oklo_frame_find(server->codec->scan, oklo_slice_make(data, size),
                                &connection->frame, server->options.max_frame);
    if (error == -EAGAIN) {
        /* However slowly the rest trickles in, the frame's time counts from its start. */
        if (!connection->frame_deadline)
            connection->frame_deadline =
                oklo_time_add(oklo_loop_now(server->loop), server->options.frame_timeout);
        oklo_stream_set_deadline(stream, connection->frame_deadline);
        return 0;
    }
    oklo_frame frame = connection->frame;
    connection->frame = (oklo_frame){0};
    connection->frame_deadline = 0;
    if (!error)
        error = start_call(connection, oklo_slice_make(data, frame.size));
    if (error)
        answer_and_hang_up(connection, error);
    return error ? size : frame.size;
}

/* The client may only have half-closed, so the calls that it has made are still answered. */
static void on_end(oklo_stream *stream, oklo_slice unused, void *context) {
    (void)stream, (void)unused;
    server_connection *connection = context;
    connection->calls_left = 0;
    connection->frame_deadline = 0;
    update_soon(connection);
}

/* A client that waits for its replies is not idle; the last of them restarts the timeout. */
static void on_timeout(oklo_stream *stream, void *context) {
    (void)stream;
    server_connection *connection = context;
    if (connection->frame_deadline || !connection->call_count)
        answer_and_hang_up(connection, OKLO_EREAD_TIMEOUT);
}

static void on_close(oklo_stream *stream, int reason, void *context) {
    (void)stream, (void)reason;
    server_connection *connection = context;
    connection->stream = NULL;
    hang_up(connection, -ECANCELED);
    free_connection_if_over(connection);
}

static void on_accept(oklo_connections *connections, oklo_stream *stream) {
    oklo_codec_server *server = server_of(connections);
    server_connection *connection = oklo_loop_allocate(server->loop, sizeof *connection);
    if (!connection) {
        oklo_stream_discard(stream);
        oklo_connections_forget(connections);
        return;
    }
    *connection = (server_connection){
        .server = server, .stream = stream, .calls_left = server->options.max_pipeline};
    oklo_stream_set_context(stream, connection);
    oklo_list_init(&connection->calls);
}

static oklo_connection_state state_of(oklo_connections *connections, oklo_stream *stream) {
    (void)connections;
    const server_connection *connection = oklo_stream_context(stream);
    return (oklo_connection_state){.memory = connection->call_bytes,
                                   .is_working =
                                       connection->call_count && !connection->frame_deadline};
}

/* ---- Closing ---- */

static void drain(oklo_stream *stream, void *connections) {
    (void)connections;
    update_soon(oklo_stream_context(stream));
}

static void cut_off(oklo_stream *stream, void *connections) {
    (void)connections;
    server_connection *connection = oklo_stream_context(stream);
    write_replies(connection);
    oklo_stream_send_now(stream);
    oklo_stream_abort(stream, oklo_stream_unsent(stream) ? -ECANCELED : 0);
    hang_up(connection, -ECANCELED);
}

static void on_grace_over(oklo_connections *connections) {
    cancel_calls(&server_of(connections)->oneway_calls, -ECANCELED);
}

static void forget_promise(oklo_loop *loop, void *context) {
    (void)loop;
    ((oklo_codec_server *)context)->closed = NULL;
}

oklo_future *oklo_codec_server_close(oklo_codec_server *server, oklo_time grace) {
    if (oklo_connections_are_closing(&server->connections))
        return oklo_future_of(server->loop, (oklo_result){.error = -EALREADY});
    server->closed = oklo_future_promise(server->loop, forget_promise, server);
    oklo_connections_close(&server->connections, grace);
    return server->closed;
}

static const oklo_connections_type connections_type = {.on_accept = on_accept,
                                                       .state_of = state_of,
                                                       .drain = drain,
                                                       .cut_off = cut_off,
                                                       .on_grace_over = on_grace_over,
                                                       .on_empty = on_empty};

/* ---- Setting up ---- */

static oklo_codec_server_options with_defaults(const oklo_codec_server_options *given) {
    oklo_codec_server_options options = given ? *given : (oklo_codec_server_options){0};
    options.max_connections = OKLO_OR_DEFAULT(options.max_connections, 4096);
    options.max_pipeline = OKLO_OR_DEFAULT(options.max_pipeline, 64);
    options.max_frame = oklo_frame_limit(options.max_frame);
    options.frame_timeout = OKLO_OR_DEFAULT(options.frame_timeout, 30 * OKLO_SECOND);
    options.call_timeout = OKLO_OR_DEFAULT(options.call_timeout, 30 * OKLO_SECOND);
    options.idle_timeout = OKLO_OR_DEFAULT(options.idle_timeout, 60 * OKLO_SECOND);
    return options;
}

int oklo_codec_server_create(oklo_codec_server **result, oklo_service *service,
                             const oklo_server_codec *codec,
                             const oklo_codec_server_options *options) {
    /* The loop's teardown ends the streams and the calls, and they end the connections. */
    static const oklo_resource_type type = {.free = free_server};
    *result = NULL;
    oklo_loop *loop = service->loop;
    oklo_codec_server *server = oklo_loop_allocate(loop, sizeof *server);
    if (!server)
        return -ENOMEM;
    *server = (oklo_codec_server){
        .loop = loop, .service = service, .codec = codec, .options = with_defaults(options)};
    server->handler = (oklo_stream_handler){.on_data = on_data,
                                            .on_end = on_end,
                                            .on_drain = on_drain,
                                            .on_timeout = on_timeout,
                                            .on_close = on_close,
                                            .read_timeout = server->options.idle_timeout,
                                            .write_timeout = server->options.idle_timeout,
                                            .input_limit = SIZE_MAX,
                                            .output_limit = SIZE_MAX,
                                            .group = &server->connections.group};
    oklo_list_init(&server->oneway_calls);
    server->connections = (oklo_connections){.loop = loop,
                                             .type = &connections_type,
                                             .max_count = server->options.max_connections,
                                             .max_memory = server->options.max_memory};
    int error = oklo_connections_listen(&server->connections, &server->options.listen,
                                        &server->handler, &server->connections.address);
    if (error) {
        oklo_loop_free(loop, server);
        return error;
    }
    oklo_resource_attach(loop, &server->resource, &type);
    *result = server;
    return 0;
}

const oklo_address *oklo_codec_server_address(const oklo_codec_server *server) {
    return &server->connections.address;
}
