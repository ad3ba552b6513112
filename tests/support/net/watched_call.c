#include "watched_call.h"

static void on_done(oklo_loop *unused, oklo_result *result, void *context) {
    (void)unused;
    watched_call *call = context;
    ck_assert_msg(!call->is_done, "a call ended twice");
    call->result = oklo_result_take(result);
    call->is_done = true;
}

void watch_call(watched_call *call, oklo_future *future) {
    *call = (watched_call){.future = future};
    call->result.error = oklo_future_then(future, on_done, call);
    call->is_done = call->result.error != 0;
}

int await_outcome(const watched_call *call) {
    run_until(call->is_done);
    test_settle();
    return call->result.error;
}

void *await_call(watched_call *call, int error) {
    run_until(call->is_done);
    assert_error(call->result.error, error);
    return call->result.value;
}

void await_failure(watched_call *call, int error, bool not_started) {
    ck_assert_ptr_null(await_call(call, error));
    ck_assert_int_eq(call->result.not_started, not_started);
}

void expect_refusal(oklo_future *future, int error) {
    watched_call call;
    watch_call(&call, future);
    await_failure(&call, error, true);
}
