/* A plain function as a service, which gets each request whole. */
#include "service_private.h"

#include "../../reactor/support/compiler_private.h"

typedef struct function_state {
    oklo_http_function *function;
    void *context;
    size_t max_body;
} function_state;

typedef struct waiting_call {
    function_state state;
    oklo_http_message *request;
    oklo_context context;
} waiting_call;

static oklo_future *on_gathered(oklo_loop *loop, oklo_result *result, void *context) {
    waiting_call call = *(waiting_call *)context;
    oklo_loop_free(loop, context);
    if (result->error == OKLO_EBODY_TOO_LARGE)
        return oklo_http_reply(loop, 413, "text/plain", oklo_slice_of("Content Too Large\n"));
    if (result->error)
        return oklo_future_failed(loop, result->error);
    return call.state.function(call.request, &call.context, call.state.context);
}

static oklo_future *call_function(oklo_service *service, void *request,
                                  const oklo_context *context) {
    const function_state *state = service->state;
    oklo_http_message *message = request;
    if (!message->rest && !message->spent && message->body.size <= state->max_body)
        return state->function(message, context, state->context);
    waiting_call *call = oklo_loop_reallocate(service->loop, NULL, sizeof *call);
    if (!call)
        return NULL;
    *call = (waiting_call){*state, message, *context};
    return oklo_future_transform(service->loop, oklo_http_message_gather(message, state->max_body),
                                 on_gathered, call);
}

const oklo_service_type oklo_http_function_type = {.call = call_function,
                                                   .state_size = sizeof(function_state)};

int oklo_http_function_create(oklo_service **service, oklo_loop *loop, size_t max_body,
                              oklo_http_function *function, void *context) {
    int error = oklo_service_create(service, loop, &oklo_http_function_type);
    if (error)
        return error;
    (*service)->protocol = &oklo_http_protocol;
    *(function_state *)(*service)->state =
        (function_state){function, context, OKLO_OR_DEFAULT(max_body, (size_t)1024 * 1024)};
    return 0;
}
