#include "mock_service.h"

#include <string.h>

typedef struct pending_call {
    mock_service *mock;
    mock_answer answer;
} pending_call;

char mock_bad_reply[] = "bad";

static mock_service *mock_of(const oklo_service *service) {
    return *(mock_service **)service->state;
}

static void on_due(oklo_loop *current, oklo_result *result, void *context) {
    pending_call call = *(pending_call *)context;
    oklo_loop_free(current, context);
    call.mock->pending--;
    call.mock->cancelled += result->cancelled;
    if (!result->error && call.answer.owned)
        *result = probe_owned_value();
    else if (!result->error && call.answer.bad)
        *result = (oklo_result){.value = mock_bad_reply};
    else if (!result->error)
        *result = (oklo_result){.error = call.answer.error,
                                .not_started = call.answer.not_started,
                                .number = call.answer.number};
    oklo_service_close(call.mock->service);
}

static oklo_future *answer(oklo_service *service, void *request, const oklo_context *context) {
    mock_service *mock = mock_of(service);
    pending_call *call = oklo_loop_allocate(loop, sizeof *call);
    if (!call)
        return NULL;
    *call = (pending_call){mock, mock->calls < mock->script_size ? mock->script[mock->calls]
                                                                 : mock->answer};
    mock->calls++;
    mock->pending++;
    mock->request = request;
    mock->context = *context;
    oklo_service_hold(service);
    oklo_time delay = call->answer.delay;
    return oklo_future_ensure(loop, delay ? oklo_future_sleep(loop, delay) : probe_number(0),
                              on_due, call);
}

static oklo_status status_of(oklo_service *service) {
    return mock_of(service)->status;
}

static void forget(oklo_service *service) {
    mock_of(service)->service = NULL;
}

static bool is_idempotent(const void *request) {
    return strncmp(request, "get", 3) == 0;
}

static bool is_failure(const void *reply) {
    return reply == mock_bad_reply;
}

oklo_service *mock_service_create(mock_service *mock) {
    static const oklo_protocol protocol = {.is_idempotent = is_idempotent,
                                           .is_failure = is_failure};
    static const oklo_service_type type = {
        .call = answer, .status = status_of, .free = forget, .state_size = sizeof(mock_service *)};
    if (oklo_service_create(&mock->service, loop, &type))
        return NULL;
    *(mock_service **)mock->service->state = mock;
    mock->service->protocol = &protocol;
    mock->service->name = "mock";
    return mock->service;
}

oklo_result mock_call(oklo_service *service, void *request) {
    probe_sink sink;
    test_freeze_clock();
    probe_watch(&sink, oklo_service_call(service, request, NULL));
    for (probe_pass(0); !sink.done;) {
        int wait = oklo_loop_timeout(loop);
        if (wait < 0)
            ck_abort_msg("the call can never end");
        probe_pass((oklo_time)wait * OKLO_MILLISECOND);
    }
    return sink.result;
}
