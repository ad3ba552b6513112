/* One HTTP server under test, and a client's view of its responses. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_SERVER_FIXTURE_H
#define OKLO_TESTS_SUPPORT_HTTP_SERVER_FIXTURE_H

#include "../net/raw_peer.h"
#include "../text.h"

#include <oklo/http/server.h>

#define HEAD_OF(line, fields) line " HTTP/1.1\r\nHost: test\r\n" fields "\r\n"
#define GET(path) HEAD_OF("GET " path, "")
#define CHUNKED "Transfer-Encoding: chunked\r\n"

extern oklo_http_server *test_server;

/* Creates the server, with these routes for any method, and connects a client:
 *     /        answers "hello"
 *     /echo    answers with the body
 *     /park    leaves the request in `parked`, listening for all but the body
 *     /stream  the same, on a streaming route
 * `options` may be NULL. */
void server_start(raw_peer *client, const oklo_http_server_options *options);
int server_try_start(const oklo_http_server_options *options);
void server_connect(raw_peer *client);

typedef struct parked_request {
    oklo_http_request *request;
    char body[256]; /* Its first bytes. */
    uint64_t body_size;
    int body_ends, drains, aborts, reason;
} parked_request;

extern parked_request parked;
extern const oklo_http_events parked_body_events; /* These listen for the body too. */

/* A handler, for more routes like /park. */
void server_park(oklo_http_request *request, void *context);

/* Sends the text, and steps the loop until a request is parked. */
oklo_http_request *server_await_parked(raw_peer *client, const char *text);

/* It is read without the library's parser. */
typedef struct server_reply {
    int status;
    char head[1024], trailers[256];
    char body[256]; /* Its first bytes. */
    uint64_t body_size;
} server_reply;

server_reply reply_read_head(raw_peer *client);
server_reply reply_read(raw_peer *client);
bool reply_has(const server_reply *reply, const char *text);

/* `body` may be NULL for any. */
server_reply reply_expect(raw_peer *client, int status, const char *body);

/* The reply must announce a close, and the close must follow. */
void reply_expect_last(raw_peer *client, int status);

/* The connection must still answer a request. */
void server_expect_alive(raw_peer *client);

#endif
