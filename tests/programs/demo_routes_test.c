/* demo-server's routes, on the test's own loop, whose clock and allocator it controls. */
#include "../../http/programs/demo-server/chat.c"   /* NOLINT(bugprone-suspicious-include) */
#include "../../http/programs/demo-server/routes.c" /* NOLINT(bugprone-suspicious-include) */

#include "../support/http/server_fixture.h"

#define ENDLESS "18446744073709551615"
#define UPGRADE(path)                                                                              \
    HEAD_OF("GET " path,                                                                           \
            "Connection: upgrade\r\nUpgrade: websocket\r\n"                                        \
            "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n")
/* The mask of these frames turns capitals into small letters. */
#define TEXT_FRAME "\x81\x82    HI"
#define BINARY_FRAME "\x82\x82    HI"
#define FORM_TYPE "Content-Type: multipart/form-data; boundary=b\r\n"
#define PART(names, data) "--b\r\nContent-Disposition: form-data; " names "\r\n\r\n" data "\r\n"

static raw_peer client;
static chat_room room;

static int try_start(void) {
    int error = oklo_http_server_create(&test_server, loop, NULL);
    if (!error)
        error = open_chat_room(&room, &room, test_server);
    return error ? error : add_routes(test_server);
}

static void start(void) {
    assert_ok(try_start());
    server_connect(&client);
}

static server_reply ask(const char *request, int code, const char *body) {
    peer_send(&client, request);
    return reply_expect(&client, code, body);
}

TEST(answers) {
    static const struct {
        const char *request;
        int code;
        const char *body;
    } cases[] = {
        {GET("/?a"), 200, "Hello World\n"},
        {GET("/absent"), 404, NULL},
        {HEAD_OF("POST /", ""), 405, NULL},
        {GET("/status/200"), 200, ""},
        {GET("/status/204"), 204, ""},
        {GET("/status/304"), 304, ""},
        {GET("/status/599"), 599, ""},
        {GET("/status/199"), 400, "Expected a whole number from 200 to 599\n"},
        {GET("/status/600"), 400, NULL},
        {GET("/sleep/0"), 200, "slept 0\n"},
        {GET("/sleep/-1"), 400, NULL},
        {GET("/sleep/4294967296"), 400, NULL},
        {GET("/bytes/0"), 200, ""},
        {GET("/bytes/3"), 200, "xxx"},
        {GET("/bytes/1k"), 400, NULL},
        {GET("/fib/0"), 200, "0\n"},
        {GET("/fib/1"), 200, "1\n"},
        {GET("/fib/10"), 200, "55\n"},
        {GET("/fib/93"), 200, "12200160415121876738\n"},
        {GET("/fib/94"), 200, "1293530146158671551\n"},
        {GET("/fib/200000"), 200, "15034622464419917381\n"},
        {GET("/fib/1000001"), 200, "2756670985995446685\n"},
        {GET("/fib/18446744073709551616"), 400, NULL},
        {GET("/echo"), 200, ""},
        {HEAD_OF("PATCH /echo", "Content-Length: 3\r\n") "abc", 200, "abc"},
        {HEAD_OF("PUT /echo", CHUNKED) "1\r\na\r\n2\r\nbc\r\n0\r\n\r\n", 200, "abc"},
    };
    start();
    for (size_t i = 0; i < COUNT(cases); i++)
        ask(cases[i].request, cases[i].code, cases[i].body);
    server_reply reply = ask(GET("/"), 200, NULL);
    ck_assert(reply_has(&reply, "\r\nContent-Type: text/plain\r\n"));
    peer_close(&client);
}

TEST(head_ends_even_an_endless_route) {
    start();
    peer_send(&client, HEAD_OF("HEAD /", "") HEAD_OF("HEAD /events", "")
                           HEAD_OF("HEAD /bytes/" ENDLESS, ""));
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(reply_read_head(&client).status, 200);
    ask(GET("/"), 200, "Hello World\n");
    peer_close(&client);
}

TEST(sleep_answers_when_its_time_has_come) {
    test_freeze_clock();
    start();
    ask(GET("/") GET("/sleep/2000"), 200, "Hello World\n");
    test_settle();
    test_advance_clock(1999 * OKLO_MILLISECOND);
    peer_expect_silence(&client);
    test_advance_clock(2 * OKLO_MILLISECOND);
    reply_expect(&client, 200, "slept 2000\n");
    peer_close(&client);
}

TEST(bytes_are_chunked_or_ended_by_the_close) {
    start();
    server_reply reply = ask(GET("/bytes/3000001"), 200, NULL);
    ck_assert(reply_has(&reply, CHUNKED) && reply.body_size == 3000001);
    peer_send(&client, "GET /bytes/300001 HTTP/1.0\r\n\r\n");
    reply_read_head(&client);
    peer_await_end(&client);
    ck_assert(client.size == 300001 && strspn(client.data, "x") == client.size);
    peer_close(&client);
}

TEST(echo_holds_little_of_a_large_body) {
    const size_t size = 16 * 1024 * 1024;
    const char *body = pattern_bytes(size);
    start();
    peer_send(&client,
              HEAD_OF("PUT /echo", "Content-Length: 16777216\r\nExpect: 100-continue\r\n"));
    ck_assert_int_eq(reply_read_head(&client).status, 100);
    size_t sent = peer_flood(&client, body, size, size);
    ck_assert_int_eq(reply_read_head(&client).status, 200);
    while (client.size < size && !client.ended) {
        sent += peer_offer(&client, body + sent, size - sent);
        peer_turn(&client);
    }
    ck_assert(client.size == size && memcmp(client.data, body, size) == 0);
    ck_assert_uint_lt(allocations.peak_bytes, 2 * 1024 * 1024);
    peer_close(&client);
}

TEST_EACH(others_are_served_beside_endless_work_which_a_reset_ends, 0, 3) {
    static const char *const endless[] = {GET("/") GET("/fib/" ENDLESS),
                                          GET("/") GET("/bytes/" ENDLESS), GET("/") GET("/events")};
    raw_peer greedy;
    start();
    server_connect(&greedy);
    peer_send(&greedy, endless[_i]);
    reply_expect(&greedy, 200, NULL);
    for (int i = 0; i < 10; i++)
        ask(GET("/fib/10"), 200, "55\n");
    peer_reset(&greedy);
    peer_close(&client);
    oklo_http_server_close(test_server, OKLO_NEVER, NULL, NULL);
    assert_ok(oklo_loop_run(loop));
}

TEST(a_computation_ends_soon_after_its_client_has_closed) {
    test_freeze_clock();
    start();
    ask(GET("/") GET("/fib/" ENDLESS), 200, NULL);
    peer_close(&client);
    pass_time(5 * OKLO_SECOND);
    oklo_http_server_close(test_server, OKLO_NEVER, NULL, NULL);
    assert_ok(oklo_loop_run(loop));
}

TEST(a_computation_does_not_go_on_for_ever_for_a_client_that_waits) {
    start();
    ask(GET("/") GET("/fib/" ENDLESS), 200, NULL);
    peer_expect_silence(&client);
    test_advance_clock(60 * OKLO_SECOND);
    reply_expect(&client, 503, "Gave up after a minute\n");
    peer_close(&client);
}

TEST(events_come_each_second_resume_and_end_with_the_server) {
    test_freeze_clock();
    start();
    peer_send(&client, HEAD_OF("GET /events", "Last-Event-ID: 6\r\n"));
    server_reply reply = reply_read_head(&client);
    ck_assert(reply_has(&reply, "Content-Type: text/event-stream\r\n"));
    ck_assert(reply_has(&reply, " no-store"));
    peer_expect(&client, "2\r\n:\n\r\n14\r\nid: 7\ndata: tick 7\n\n\r\n");
    test_advance_clock(999 * OKLO_MILLISECOND);
    peer_expect_silence(&client);
    test_advance_clock(2 * OKLO_MILLISECOND);
    peer_expect(&client, "14\r\nid: 8\ndata: tick 8\n\n\r\n");
    oklo_http_server_close(test_server, OKLO_NEVER, NULL, NULL);
    peer_expect(&client, "0\r\n\r\n");
    peer_close(&client);
}

static void open_websocket(raw_peer *peer, const char *upgrade) {
    peer_send(peer, upgrade);
    ck_assert_int_eq(reply_read_head(peer).status, 101);
}

TEST(a_websocket_echoes_each_message_with_its_type) {
    start();
    open_websocket(&client, UPGRADE("/ws/echo"));
    peer_send(&client, TEXT_FRAME BINARY_FRAME);
    peer_expect(&client, "\x81\x02hi\x82\x02hi");
    peer_close(&client);
}

TEST(the_chat_reaches_everyone_in_every_room) {
    static chat_room other_room;
    raw_peer neighbour, stranger;
    start();
    server_connect(&neighbour);
    assert_ok(oklo_http_server_create(&test_server, loop, NULL));
    assert_ok(open_chat_room(&other_room, &room, test_server));
    server_connect(&stranger);
    raw_peer *peers[] = {&client, &neighbour, &stranger};
    for (size_t i = 0; i < COUNT(peers); i++)
        open_websocket(peers[i], UPGRADE("/ws/chat"));
    peer_send(&stranger, TEXT_FRAME BINARY_FRAME);
    for (size_t i = 0; i < COUNT(peers); i++)
        peer_expect(peers[i], "\x81\x02hi\x82\x02hi");
    ck_assert_uint_eq(room.unread, 0);

    room.unread = MAX_UNREAD; /* As if its thread had stalled. */
    peer_send(&stranger, TEXT_FRAME);
    peer_expect(&stranger, "\x81\x02hi\x88\x02\x03\xf5");
    for (size_t i = 0; i < COUNT(peers); i++)
        peer_close(peers[i]);
}

static void send_form(const char *body) {
    char head[256];
    (void)snprintf(head, sizeof head, HEAD_OF("POST /upload", FORM_TYPE "Content-Length: %zu\r\n"),
                   strlen(body));
    peer_send(&client, head);
    peer_send(&client, body);
}

TEST(an_upload_is_summed_up_or_refused) {
    start();
    send_form(PART("name=a", "123") PART("name=\"<\"; filename=\"f.txt\"", "") "--b--\r\n");
    reply_expect(&client, 200,
                 "[{\"name\":\"a\",\"bytes\":3},"
                 "{\"name\":\"\\u003c\",\"filename\":\"f.txt\",\"bytes\":0}]");
    send_form("--b--\r\n");
    reply_expect(&client, 200, "[]");
    send_form(PART("name=a", "cut short"));
    reply_expect(&client, 400, NULL);
    ask(HEAD_OF("POST /upload", ""), 400, NULL);
    ask(GET("/upload"), 405, NULL);
    peer_close(&client);
}

static void use_each_route(void) {
    if (try_start())
        return;
    server_connect(&client);
    peer_send(&client,
              HEAD_OF("POST /upload", FORM_TYPE "Content-Length: 57\r\n")
                  PART("name=a", "123") "--b--" HEAD_OF(
                      "PUT /echo", CHUNKED) "1\r\na\r\n0\r\n\r\n" GET("/sleep/0") GET("/fib/300000")
                      GET("/bytes/1000000") HEAD_OF("HEAD /events", "") GET("/status/418"));
    peer_shutdown(&client);
    peer_await_end(&client);
    ck_assert(allocations.failed || strstr(client.data, "HTTP/1.1 418"));
    peer_close(&client);
}

TEST(any_allocation_may_fail) {
    test_fail_each_allocation(use_each_route);
}
