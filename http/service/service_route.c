/* A service as a route's handler: a request becomes a message, and the reply a response. */
#include "service_private.h"

#include "../../net/text/text_private.h"
#include "../../reactor/support/compiler_private.h"
#include "../server/extension_private.h"

/* It lives in its message's memory, until the request is finished. */
typedef struct route_call {
    oklo_http_request *request;
    oklo_service *service;
    const oklo_proxy_hooks *proxy;
    oklo_http_message *message;
    oklo_task start;     /* Waiting while the body that came with the head is collected. */
    oklo_future *future; /* NULL before the call, and once it has settled. */
    oklo_http_pipe *upload, *download;
    bool called;
    bool replied; /* The reply is over, and only the upload keeps the request from finishing. */
} route_call;

static const oklo_http_events with_body;

/* ---- Finishing ---- */

static void end_upload(route_call *call, int error) {
    oklo_http_pipe *upload = call->upload;
    call->upload = NULL;
    oklo_http_pipe_end(upload, error, NULL);
}

/* Frees the call, and returns the request for the caller to finish. */
static oklo_http_request *detach(route_call *call) {
    oklo_http_request *request = call->request;
    oklo_task_stop(&call->start);
    oklo_http_pipe_close(call->download);
    end_upload(call, -ECANCELED);
    oklo_http_message_free(request->loop, call->message);
    return request;
}

static int status_for(int error) {
    switch (error) {
    case OKLO_EDEADLINE:
    case OKLO_ECONNECT_TIMEOUT:
    case OKLO_ERESPONSE_TIMEOUT:
    case OKLO_EREAD_TIMEOUT:
    case OKLO_EWRITE_TIMEOUT:
    case -ETIMEDOUT:
        return 504;
    case OKLO_EQUEUE_FULL:
    case OKLO_ENO_ENDPOINT:
    case OKLO_ESHARD_UNAVAILABLE:
    case -ECANCELED:
    case -EMFILE:
    case -ENFILE:
    case -ENOMEM:
        return 503;
    default:
        return 502;
    }
}

static void fail(route_call *call, int error) {
    oklo_http_respond_text(detach(call), status_for(error), NULL);
}

/* The call is cancelled first, so that a body cut short by the client counts against no service. */
static void on_abort(oklo_http_request *request, int reason, void *context) {
    route_call *call = context;
    if (call->future) {
        oklo_future_cancel(call->future);
        end_upload(call, reason);
    } else {
        detach(call);
        oklo_http_abort(request);
    }
}

/* ---- The reply ---- */

/* A service that has taken the body and accepted the request gets the rest of it. */
static bool is_uploading(const route_call *call, int status) {
    return call->upload && call->message->spent && status < 300;
}

static int on_download_piece(oklo_slice piece, void *context) {
    oklo_http_request *request = ((route_call *)context)->request;
    int error = oklo_http_write(request, piece.data, piece.size);
    return !error && oklo_http_is_full(request) ? -EAGAIN : error;
}

static void on_download_end(int error, oklo_http_fields trailers, void *context) {
    route_call *call = context;
    call->download = NULL;
    for (size_t i = 0; i < trailers.count && !error; i++)
        if (!oklo_http_is_hop_by_hop(trailers.items[i].name))
            error = oklo_http_add_field_slices(call->request, trailers.items[i].name,
                                               trailers.items[i].value);
    if (error)
        oklo_http_abort(detach(call));
    else if (is_uploading(call, call->request->status))
        call->replied = true;
    else
        oklo_http_end(detach(call));
}

static void on_drain(oklo_http_request *request, void *context) {
    (void)request;
    route_call *call = context;
    if (call->download)
        oklo_http_pipe_resume(call->download);
}

static uint64_t length_of(const oklo_http_message *reply, bool describes_body) {
    if (!reply->rest)
        return describes_body ? reply->length : reply->body.size;
    return reply->length || reply->is_empty ? reply->length : OKLO_HTTP_UNKNOWN_LENGTH;
}

static void stream_reply(route_call *call, oklo_http_message *reply, uint64_t length) {
    static const oklo_http_reader reader = {on_download_piece, on_download_end};
    /* The service has taken the body but not read it yet. Listening sends "100 Continue", which
     * cannot follow this head. */
    if (is_uploading(call, reply->status))
        oklo_http_set_events(call->request, &with_body, call);
    int error = oklo_http_begin(call->request, reply->status, NULL, length);
    if (!error && reply->body.size)
        error = oklo_http_write(call->request, reply->body.data, reply->body.size);
    if (error || !reply->rest || !(oklo_http_sends_body(call->request) || reply->is_empty)) {
        on_download_end(error, (oklo_http_fields){0}, call);
        return;
    }
    call->download = oklo_http_message_take_rest(reply);
    oklo_http_pipe_read(call->download, &reader, call);
}

static void send_reply(route_call *call, oklo_http_message *reply) {
    const oklo_proxy_hooks *proxy = call->proxy; /* Detaching frees the call. */
    bool describes_body = !reply->body.size && oklo_slice_is(call->message->method, "HEAD");
    int error = 0;
    for (size_t i = 0; i < reply->fields.count && !error; i++)
        error = oklo_http_add_field_slices(call->request, reply->fields.items[i].name,
                                           reply->fields.items[i].value);
    if (error)
        oklo_http_abort(detach(call));
    else if (reply->status == 101)
        proxy->upgrade(detach(call), reply);
    else if (reply->rest || describes_body || is_uploading(call, reply->status))
        stream_reply(call, reply, length_of(reply, describes_body));
    else
        oklo_http_respond(detach(call), reply->status, NULL, reply->body.data, reply->body.size);
}

static bool can_send(const route_call *call, const oklo_http_message *reply) {
    if (reply->status == 101)
        return call->proxy && reply->stream;
    return !reply->spent && reply->status >= 200 && reply->status <= 599;
}

static void on_reply(oklo_loop *loop, oklo_result *result, void *context) {
    (void)loop;
    route_call *call = context;
    oklo_http_message *reply = result->value;
    call->future = NULL;
    if (result->error)
        fail(call, result->error);
    else if (!reply || !can_send(call, reply))
        fail(call, -EPROTO);
    else
        send_reply(call, reply);
}

static void call_service(route_call *call) {
    oklo_context context = {.span = call->request->trace};
    call->called = true;
    call->future = oklo_service_call(call->service, call->message, &context);
    if (oklo_future_then(call->future, on_reply, call))
        fail(call, -ENOMEM);
}

/* ---- The request's body ---- */

/* Listening is what sends "100 Continue". A body that nobody wants any more is read and dropped,
 * because its sender may not turn to the response until that is done. */
static void on_upload_ready(oklo_http_pipe *pipe, int error, void *context) {
    (void)pipe;
    route_call *call = context;
    if (error)
        call->upload = NULL;
    else
        oklo_http_set_events(call->request, &with_body, call);
    if (error && call->replied)
        on_download_end(error == -EPIPE ? 0 : error, (oklo_http_fields){0}, call);
    else
        oklo_http_resume(call->request);
}

static void call_with_stream(oklo_loop *loop, oklo_task *task) {
    route_call *call = OKLO_CONTAINER_OF(task, route_call, start);
    int error = oklo_http_pipe_create(&call->upload, loop, on_upload_ready, call);
    if (error) {
        fail(call, error);
        return;
    }
    call->message->rest = call->upload;
    oklo_http_pause(call->request);
    call_service(call);
}

static void on_body(oklo_http_request *request, oklo_slice piece, void *context) {
    route_call *call = context;
    if (call->upload && !oklo_http_pipe_write(call->upload, piece))
        oklo_http_pause(request);
    else if (!call->called && oklo_http_message_append(call->message, piece))
        fail(call, -ENOMEM);
}

static void on_body_end(oklo_http_request *request, void *context) {
    (void)request;
    route_call *call = context;
    oklo_task_stop(&call->start);
    bool replied = call->replied; /* If not, the upload's end may free the call. */
    if (call->called)
        end_upload(call, 0);
    else
        call_service(call);
    if (replied)
        oklo_http_end(detach(call));
}

static const oklo_http_events without_body = {.on_drain = on_drain, .on_abort = on_abort};
static const oklo_http_events with_body = {
    .on_body = on_body, .on_body_end = on_body_end, .on_drain = on_drain, .on_abort = on_abort};

/* ---- The request's head ---- */

/* A target that is passed on is a path in ASCII. The host of an absolute one becomes Host (RFC 9112
 * 3.2.2). */
static int use_origin_form(oklo_http_message *message, const oklo_http_head *head) {
    char *start = oklo_message_allocate(message, 3 * (head->path.size + head->query.size) + 1);
    if (!start)
        return -ENOMEM;
    char *end = oklo_put_ascii(start, head->path);
    if (head->query.data)
        end = oklo_put_ascii(oklo_put_text(end, "?"), head->query);
    message->target = oklo_slice_between(start, end);
    return head->target.data[0] == '/' ? 0
                                       : oklo_http_message_set_field(message, "Host", head->host);
}

static bool is_origin_form(oklo_slice target) {
    for (size_t i = 0; i < target.size; i++)
        if (!oklo_is_ascii(target.data[i]))
            return false;
    return target.data[0] == '/';
}

static int make_message(oklo_http_message **message, const oklo_http_request *request) {
    const oklo_http_head *head = request->head;
    int error =
        oklo_http_message_create_request(message, request->loop, head->method, head->target);
    if (error)
        return error;
    (*message)->incoming = request;
    (*message)->length = head->content_length;
    error = oklo_message_copy_end_to_end(*message, head->fields, head->fields);
    if (!error && head->path.size && !is_origin_form(head->target))
        error = use_origin_form(*message, head);
    return error;
}

void oklo_request_give_to_service(oklo_http_request *request, oklo_service *service,
                                  const oklo_proxy_hooks *proxy) {
    oklo_http_message *message;
    int error = make_message(&message, request);
    if (!error && proxy)
        error = proxy->prepare(message);
    route_call *call = error ? NULL : oklo_message_allocate(message, sizeof *call);
    if (!call) {
        oklo_http_message_free(request->loop, message);
        oklo_http_respond_text(request, error && error != -ENOMEM ? 400 : 503, NULL);
        return;
    }
    *call =
        (route_call){.request = request, .service = service, .proxy = proxy, .message = message};
    bool body_is_coming = message->length && !request->head->expects_continue;
    oklo_http_set_events(request, body_is_coming ? &with_body : &without_body, call);
    if (message->length)
        oklo_task_defer(request->loop, &call->start, call_with_stream);
    else
        call_service(call);
}

static void handle(oklo_http_request *request, void *service) {
    oklo_request_give_to_service(request, service, NULL);
}

int oklo_http_route_service(oklo_http_server *server, const char *method, const char *pattern,
                            oklo_service *service) {
    const oklo_service *innermost = service;
    while (innermost->inner)
        innermost = innermost->inner;
    oklo_route_action action = {.handler = handle, .context = service, .flags = OKLO_ROUTE_STREAMS};
    if (innermost->type != &oklo_http_function_type) /* It may pass the request on to a server. */
        action.flags |= OKLO_ROUTE_FORWARDS | OKLO_ROUTE_NEEDS_DESCRIPTORS;
    return oklo_server_add_route(server, method, pattern, action);
}
