/* What the client's tests share: a client, an origin, and a record of how a fetch ended. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_FETCHING_H
#define OKLO_TESTS_SUPPORT_HTTP_FETCHING_H

#include "../text.h"
#include "origin.h"

#include <oklo/http/client.h>

#define OK_HELLO "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello"
#define OK_CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

#define FIELD(name, value)                                                                         \
    { BYTES(name), BYTES(value) }
#define FIELDS(array) ((oklo_http_fields){array, COUNT(array)})

typedef struct test_fetch {
    oklo_http_fetch *handle;
    int calls, error, status;
    bool sent;
    uint64_t bytes_received;
    oklo_http_timings timings;
    /* Cut short if need be. The head is the reason, then "|name=value" for each field. */
    char url[128], head[256], trailers[128], body[128], bad_line[128];
} test_fetch;

extern oklo_http_client *client;
extern test_origin origin;

/* Makes `client` and `origin`. The test ends with test_origins_close. */
void test_client_open(oklo_http_client_options options);

/* An on_done whose context is a test_fetch. */
void test_fetch_record(const oklo_http_response *response, int error, void *context);

/* Starts a fetch that is recorded in *fetch. The URL is the origin's by default. */
int test_fetch_try(test_fetch *fetch, oklo_http_fetch_options options);
#define start_fetch(fetch, ...)                                                                    \
    assert_ok(test_fetch_try(fetch, (oklo_http_fetch_options){__VA_ARGS__}))
#define start_get(fetch) start_fetch(fetch, .url = NULL)

/* Waits for the end, checks that there is only one, and returns its error. */
int test_fetch_wait(const test_fetch *fetch);

/* Accepts a connection at `origin`, and reads a request's head from it. */
int test_take_request(void);

/* Answers with OK_HELLO, which must complete the fetch. */
void test_answer_hello(int peer, const test_fetch *fetch);

/* Completes one fetch, and returns the connection that it leaves in the pool. */
int test_warm_connection(void);

size_t test_idle_connections(void);

/* Moves the clock on, and runs what falls due. */
void test_pass_seconds(unsigned seconds);

#endif
