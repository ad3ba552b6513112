#include "proxying.h"

#include <oklo/net/service/balancer.h>
#include <oklo/net/service/filters.h>
#include <stdio.h>

oklo_http_message *test_request(const char *method, const char *target) {
    oklo_http_message *request;
    assert_ok(oklo_http_message_create_request(&request, loop, oklo_slice_of(method),
                                               oklo_slice_of(target)));
    return request;
}

/* ---- Pipes ---- */

static void note_end(test_pipe_end *end, int error) {
    end->pipe = NULL;
    end->error = error;
    end->ends++;
}

static void on_ready(oklo_http_pipe *pipe, int error, void *context) {
    test_pipe_end *writer = context;
    ck_assert_ptr_eq(pipe, writer->pipe);
    if (error)
        note_end(writer, error);
    else
        writer->readies++;
}

oklo_http_pipe *test_pipe_open(test_pipe_end *writer) {
    *writer = (test_pipe_end){0};
    assert_ok(oklo_http_pipe_create(&writer->pipe, loop, on_ready, writer));
    return writer->pipe;
}

static int on_piece(oklo_slice piece, void *context) {
    test_pipe_end *reader = context;
    size_t used = strlen(reader->text);
    (void)snprintf(reader->text + used, sizeof reader->text - used, "%.*s",
                   OKLO_SLICE_FORMAT(piece));
    return reader->answer;
}

static void on_end(int error, oklo_http_fields trailers, void *context) {
    test_pipe_end *reader = context;
    if (trailers.count)
        (void)snprintf(reader->trailer, sizeof reader->trailer, "%.*s",
                       OKLO_SLICE_FORMAT(trailers.items[0].value));
    note_end(reader, error);
}

void test_pipe_read(test_pipe_end *reader, oklo_http_pipe *pipe) {
    static const oklo_http_reader callbacks = {on_piece, on_end};
    *reader = (test_pipe_end){.pipe = pipe};
    oklo_http_pipe_read(pipe, &callbacks, reader);
}

/* ---- Stacks ---- */

int test_stack_create(oklo_service **stack, const char *const *addresses, size_t count,
                      oklo_time timeout) {
    oklo_balancer_options options = {.policy = OKLO_PEAK_EWMA, .seed = 1};
    int error = oklo_http_client_create(&client, loop, NULL);
    error = error ? error : oklo_balancer_create(stack, loop, &options);
    for (size_t i = 0; i < count && !error; i++) {
        oklo_service *backend;
        error = oklo_http_endpoint_create(&backend, client, addresses[i]);
        error = error ? error : oklo_service_add_accrual(&backend, NULL);
        error = error ? error : oklo_balancer_add(*stack, backend);
    }
    error = error ? error : oklo_service_add_retry(stack, NULL);
    return error ? error : oklo_service_add_deadline(stack, timeout);
}
