/* The client as a service. A call is one fetch, which may outlast its future: the two bodies then
 * go on through their pipes. */
#include "service_private.h"

#include "../../net/text/text_private.h"
#include "../../reactor/support/spares_private.h"
#include "../client/adapter_private.h"

enum { MAX_WHOLE_REPLY = 64 * 1024, ADDRESS_SIZE = OKLO_HOST_SIZE + sizeof "https://[]:65535/" };

typedef struct endpoint_state {
    oklo_http_client *client;
    oklo_url url;
    const char *unix_socket;
    oklo_spares calls;
    char name[ADDRESS_SIZE], url_text[sizeof "http://" + ADDRESS_SIZE];
} endpoint_state;

/* It ends with its fetch's on_done. */
typedef struct endpoint_call {
    oklo_service *service;
    oklo_http_fetch *fetch;
    /* These three are NULL once the future has settled or been cancelled. */
    oklo_future *promise;
    oklo_http_message *request, *reply;
    oklo_http_pipe *upload, *download;
    bool upload_failed; /* The caller has cut its body short. */
    oklo_caller_wait wait;
} endpoint_call;

/* ---- The request's body ---- */

static void take_upload(endpoint_call *call) {
    if (call->request && call->request->rest)
        call->upload = oklo_http_message_take_rest(call->request);
}

static void close_upload(endpoint_call *call) {
    oklo_http_pipe_close(call->upload);
    call->upload = NULL;
}

static void await_caller(endpoint_call *call, bool waiting) {
    if (call->promise)
        oklo_service_await_caller(call->service, &call->wait, waiting);
}

/* Returns whether the server has room for more, in which case the call waits for its caller. */
static bool wants_upload(endpoint_call *call) {
    bool has_room = !oklo_http_fetch_is_full(call->fetch);
    await_caller(call, has_room);
    return has_room;
}

static int on_upload_piece(oklo_slice piece, void *context) {
    endpoint_call *call = context;
    await_caller(call, false);
    int error = oklo_http_fetch_write(call->fetch, piece.data, piece.size);
    if (error && error != -EPIPE)
        return error;
    return wants_upload(call) ? 0 : -EAGAIN;
}

static void on_upload_end(int error, oklo_http_fields trailers, void *context) {
    (void)trailers;
    endpoint_call *call = context;
    call->upload = NULL;
    call->upload_failed = error != 0;
    await_caller(call, false);
    int failure = error ? error : oklo_http_fetch_end(call->fetch);
    /* The fetch's -EPIPE is no failure: the server has answered, or on_done will say why. */
    if (error || (failure && failure != -EPIPE))
        oklo_fetch_fail_later(call->fetch, failure);
}

static void on_drain(oklo_http_fetch *fetch, void *context) {
    static const oklo_http_reader reader = {on_upload_piece, on_upload_end};
    (void)fetch;
    endpoint_call *call = context;
    take_upload(call);
    if (!call->upload)
        return;
    wants_upload(call);
    oklo_http_pipe_read(call->upload, &reader, call);
}

/* ---- The reply ---- */

static void settle(endpoint_call *call, oklo_result result) {
    oklo_service_settle(call->service, &call->wait, call->promise, result);
    call->promise = NULL;
    call->request = call->reply = NULL;
}

static void succeed(endpoint_call *call) {
    settle(call, oklo_http_message_result(call->reply));
}

/* The fetch must have ended. Running out of time is the fault of whoever has used most of it. */
static void fail(endpoint_call *call, int error) {
    const oklo_http_response *response = oklo_fetch_response(call->fetch);
    bool out_of_time = error == OKLO_EDEADLINE || error == -ECANCELED;
    bool caller_was_slow = out_of_time && call->wait.total > response->timings.total / 2;
    oklo_http_message_free(call->service->loop, call->reply);
    settle(call, (oklo_result){.error = error,
                               .not_started = !response->sent,
                               .stale = oklo_fetch_is_stale(call->fetch),
                               .by_caller = call->upload_failed || caller_was_slow});
}

static void on_download_ready(oklo_http_pipe *pipe, int error, void *context) {
    (void)pipe;
    endpoint_call *call = context;
    if (!error) {
        oklo_http_fetch_resume(call->fetch);
        return;
    }
    call->download = NULL;
    oklo_fetch_refuse_response(call->fetch);
}

static int stream_reply(endpoint_call *call) {
    int error = oklo_http_pipe_create(&call->download, call->reply->loop, on_download_ready, call);
    if (error)
        return error;
    call->reply->rest = call->download;
    oklo_http_fetch_pause(call->fetch);
    oklo_fetch_lift_deadline(call->fetch);
    succeed(call);
    return 0;
}

static uint64_t declared_length(const oklo_http_response *response) {
    uint64_t length;
    oklo_slice text = oklo_http_fields_get(response->fields, "content-length");
    return oklo_slice_to_number(text, &length) ? OKLO_HTTP_UNKNOWN_LENGTH : length;
}

static int take_head(endpoint_call *call, const oklo_http_response *response) {
    int error = oklo_http_message_create_reply(&call->reply, call->service->loop, response->status);
    if (!error)
        error = oklo_message_copy_end_to_end(call->reply, response->fields, response->fields);
    if (error)
        return error;
    uint64_t length = response->content_length;
    bool describes_body = response->status == 304 || oklo_slice_is(call->request->method, "HEAD");
    call->reply->length = describes_body ? declared_length(response) : length;
    /* A small reply is awaited whole, so that a failure within it can be retried. Not so for a
     * streamed request: it is never retried, and its body may be waiting on the reply. */
    call->reply->is_empty = !length && call->upload;
    bool is_streamed = length > (call->request->spent || call->request->rest ? 0 : MAX_WHOLE_REPLY);
    return is_streamed || call->reply->is_empty ? stream_reply(call) : 0;
}

static void on_head(oklo_http_fetch *fetch, const oklo_http_response *response, void *context) {
    endpoint_call *call = context;
    if (response->status < 300)
        take_upload(call); /* The request is about to stop being ours. */
    else
        close_upload(call);
    int error = take_head(call, response);
    if (error)
        oklo_fetch_fail_later(fetch, error);
}

static void on_body(oklo_http_fetch *fetch, oklo_slice piece, void *context) {
    endpoint_call *call = context;
    if (call->download) {
        if (!oklo_http_pipe_write(call->download, piece))
            oklo_http_fetch_pause(fetch);
    } else if (oklo_http_message_append(call->reply, piece)) {
        oklo_fetch_fail_later(fetch, -ENOMEM);
    }
}

/* The reply is long gone, so another message holds the trailers that go on. */
static void end_download(endpoint_call *call, const oklo_http_response *response, int error) {
    oklo_loop *loop = call->service->loop;
    oklo_http_message *holder = NULL;
    if (!call->upload_failed)
        oklo_service_fail_late(call->service, error);
    if (!error && response->trailers.count)
        error = oklo_http_message_create_reply(&holder, loop, 0);
    if (holder)
        error = oklo_message_copy_end_to_end(holder, response->trailers, response->fields);
    oklo_http_pipe_end(call->download, error, holder ? &holder->fields : NULL);
    oklo_http_message_free(loop, holder);
}

static int take_upgrade(endpoint_call *call, const oklo_http_response *response) {
    int error = take_head(call, response);
    if (!error)
        error = oklo_message_set_upgrade(call->reply,
                                         oklo_http_fields_get(response->fields, "upgrade"));
    if (!error)
        oklo_message_hold_stream(call->reply, response->stream);
    return error;
}

/* ---- A call's life ---- */

static void on_done(const oklo_http_response *response, int error, void *context) {
    endpoint_call *call = context;
    close_upload(call);
    if (response->stream)
        error = take_upgrade(call, response);
    if (call->download)
        end_download(call, response, error);
    if (call->promise && error)
        fail(call, error);
    else if (call->promise)
        succeed(call);
    oklo_service *service = call->service;
    oklo_spares_give(service->loop, &((endpoint_state *)service->state)->calls, call);
    oklo_service_close(service);
}

static void on_cancel(oklo_loop *loop, void *context) {
    (void)loop;
    endpoint_call *call = context;
    close_upload(call);
    oklo_http_fetch_cancel(call->fetch);
    fail(call, -ECANCELED);
}

static int start_fetch(endpoint_call *call, const oklo_context *context) {
    const endpoint_state *endpoint = call->service->state;
    const oklo_http_message *request = call->request;
    /* Under a retry filter the retrying is the filter's alone, since it keeps count and order. Its
     * retries avoid the pool, whose other connections may be as stale as the one that failed. */
    oklo_raw_request raw = {.origin = &endpoint->url,
                            .method = request->method,
                            .target = request->target,
                            .no_retry = context->retried_request == request,
                            .on_new_connection = context->retries > 0};
    oklo_http_fetch_options options = {.url = endpoint->url_text,
                                       .fields = request->fields,
                                       .body = request->body,
                                       .on_drain = request->rest ? on_drain : NULL,
                                       .body_length = request->length,
                                       .on_head = on_head,
                                       .on_body = on_body,
                                       .on_done = on_done,
                                       .context = call,
                                       .no_redirects = true,
                                       .unix_socket = endpoint->unix_socket,
                                       .deadline = context->deadline,
                                       .upgrade = request->upgrade};
    return oklo_fetch_start(&call->fetch, endpoint->client, &options, &raw);
}

static oklo_future *call_endpoint(oklo_service *service, void *request,
                                  const oklo_context *context) {
    if (((oklo_http_message *)request)->spent)
        return oklo_future_failed(service->loop, -EINVAL);
    if (oklo_service_is_late(service, context))
        return oklo_service_refuse(service, OKLO_EDEADLINE);
    endpoint_state *endpoint = service->state;
    endpoint_call *call = oklo_spares_take(service->loop, &endpoint->calls, sizeof *call);
    if (!call)
        return NULL;
    *call = (endpoint_call){.service = service, .request = request};
    int error = start_fetch(call, context);
    if (error) {
        oklo_spares_give(service->loop, &endpoint->calls, call);
        return oklo_service_refuse(service, error);
    }
    oklo_service_hold(service);
    call->promise = oklo_future_promise(service->loop, on_cancel, call);
    if (!call->promise)
        oklo_http_fetch_cancel(call->fetch);
    return call->promise;
}

/* ---- Creating ---- */

/* Whether the URL names a server and nothing more. */
static bool is_origin(const oklo_url *url) {
    return !url->userinfo.data && url->path.size <= strlen("/") && !url->query.data &&
           !url->fragment.data;
}

static int set_address(endpoint_state *endpoint, const char *address) {
    char host[OKLO_HOST_SIZE];
    uint16_t port;
    bool is_unix = strncmp(address, "unix:", strlen("unix:")) == 0;
    bool has_scheme = !is_unix && strstr(address, "://");
    if (strlen(address) >= sizeof endpoint->name ||
        (!has_scheme && oklo_address_split(address, host, &port)))
        return OKLO_EADDRESS;
    oklo_put_text(endpoint->name, address);
    endpoint->unix_socket = is_unix ? endpoint->name + strlen("unix:") : NULL;
    oklo_put_text(oklo_put_text(endpoint->url_text, has_scheme ? "" : "http://"),
                  is_unix ? "localhost" : address);
    oklo_url *url = &endpoint->url;
    if (oklo_url_parse(url, oklo_slice_of(endpoint->url_text)) || !is_origin(url))
        return OKLO_EADDRESS;
    if (!oklo_client_has_tls(endpoint->client))
        return url->secure ? OKLO_ENO_TRANSPORT : 0;
    /* Either guess could be wrong, and one of them would send secrets in clear. */
    return has_scheme || is_unix ? 0 : OKLO_EURL_SCHEME;
}

static void close_endpoint(oklo_service *service) {
    oklo_client_release(((endpoint_state *)service->state)->client);
}

static void free_endpoint(oklo_service *service) {
    oklo_spares_free(service->loop, &((endpoint_state *)service->state)->calls);
}

int oklo_http_endpoint_create(oklo_service **service, oklo_http_client *client,
                              const char *address) {
    static const oklo_service_type type = {.call = call_endpoint,
                                           .close = close_endpoint,
                                           .free = free_endpoint,
                                           .state_size = sizeof(endpoint_state)};
    int error = oklo_service_create(service, oklo_http_client_loop(client), &type);
    if (error)
        return error;
    endpoint_state *endpoint = (*service)->state;
    endpoint->client = client;
    oklo_client_hold(client);
    (*service)->protocol = &oklo_http_protocol;
    (*service)->name = endpoint->name;
    error = set_address(endpoint, address);
    if (error) {
        oklo_service_close(*service);
        *service = NULL;
    }
    return error;
}
