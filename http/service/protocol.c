/* HTTP as filters see it, and a whole reply as a future. */
#include "../service.h"

#include "../wire/wire_private.h"

static bool is_idempotent(const void *request) {
    const oklo_http_message *message = request;
    return !message->spent && oklo_http_is_idempotent(message->method);
}

static bool is_failure(const void *reply) {
    return ((const oklo_http_message *)reply)->status >= 500;
}

static bool is_bad_request(const oklo_result *failure) {
    return failure->error == OKLO_EBODY_LENGTH || failure->error == OKLO_EHOST_FIELD;
}

/* Requests under way together have no order, but a retry must not undo a later PUT or DELETE. */
static oklo_access access_of(const void *request) {
    const oklo_http_message *message = request;
    bool replaces =
        oklo_slice_is(message->method, "PUT") || oklo_slice_is(message->method, "DELETE");
    return (oklo_access){&message->target, replaces, true};
}

const oklo_protocol oklo_http_protocol = {.is_idempotent = is_idempotent,
                                          .is_failure = is_failure,
                                          .is_bad_request = is_bad_request,
                                          .access = access_of};

oklo_future *oklo_http_reply(oklo_loop *loop, int status, const char *content_type,
                             oklo_slice body) {
    oklo_http_message *reply;
    int error = oklo_http_message_create_reply(&reply, loop, status);
    if (!error && content_type)
        error = oklo_http_message_add_field(reply, "Content-Type", oklo_slice_of(content_type));
    if (!error)
        error = oklo_http_message_append(reply, body);
    if (!error)
        return oklo_future_of(loop, oklo_http_message_result(reply));
    oklo_http_message_free(loop, reply);
    return oklo_future_failed(loop, error);
}
