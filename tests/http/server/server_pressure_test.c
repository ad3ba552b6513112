/* A server that is short of places, memory or descriptors. */
#include "../../support/http/server_fixture.h"
#include "../../support/kernel.h"

#include <oklo/http/files.h>
#include <stdio.h>
#include <unistd.h>

#define UPLOAD HEAD_OF("PUT /size", "Content-Length: 500000\r\n")

enum { BODY = 500000, MEMORY = 2 * 1024 * 1024, CLIENTS = 16 };

static raw_peer clients[CLIENTS];
static size_t bodies;

static void check_body(oklo_http_request *request, void *context) {
    (void)context;
    ck_assert_uint_eq(request->body.size, BODY);
    ck_assert(memcmp(request->body.data, pattern_bytes(BODY), BODY) == 0);
    bodies++;
    oklo_http_respond_text(request, 200, "whole");
}

static void start(oklo_http_server_options options, size_t count) {
    test_freeze_clock();
    bodies = 0;
    assert_ok(server_try_start(&options));
    assert_ok(oklo_http_route(test_server, NULL, "/size", check_body, NULL));
    for (size_t i = 0; i < count; i++)
        server_connect(&clients[i]);
    test_settle();
}

static void close_clients(size_t count) {
    for (size_t i = 0; i < count; i++)
        peer_close(&clients[i]);
}

TEST(the_idlest_client_gives_its_place_to_a_newcomer) {
    start((oklo_http_server_options){.max_connections = 3}, 3);
    oklo_http_request *request = server_await_parked(&clients[0], GET("/park"));
    pass_time(OKLO_SECOND);
    server_expect_alive(&clients[1]);
    pass_time(5 * OKLO_SECOND);
    peer_expect_silence(&clients[2]); /* Nobody needs its place yet. */
    server_connect(&clients[3]);
    peer_send(&clients[3], GET("/"));
    pass_time(OKLO_SECOND);
    reply_expect(&clients[3], 200, "hello");
    peer_expect_end(&clients[2]);
    server_expect_alive(&clients[1]);
    oklo_http_respond_text(request, 200, "late");
    reply_expect(&clients[0], 200, "late");
    close_clients(4);
}

TEST_EACH(a_busy_client_keeps_its_place, 0, 2) {
    start((oklo_http_server_options){.max_connections = 1}, 2);
    peer_send(&clients[1], GET("/"));
    if (_i)
        peer_send(&clients[0], UPLOAD);
    for (size_t sent = 0; sent < BODY; sent += BODY / 20) {
        pass_time(OKLO_SECOND);
        if (_i)
            peer_send_bytes(&clients[0], pattern_bytes(BODY) + sent, BODY / 20);
        else
            server_expect_alive(&clients[0]);
    }
    if (_i)
        reply_expect(&clients[0], 200, "whole");
    peer_expect_silence(&clients[1]);
    close_clients(2);
}

/* Each client in turn offers more of its body, up to `size`. Then a little time passes. */
static void offer_bodies(size_t sent[CLIENTS], size_t size) {
    for (size_t i = 0; i < CLIENTS; i++)
        if (sent[i] < size)
            sent[i] += peer_offer(&clients[i], pattern_bytes(BODY) + sent[i], size - sent[i]);
    pass_time(50 * OKLO_MILLISECOND);
}

TEST_EACH(uploads_past_the_memory_wait_and_all_finish, 0, 2) {
    size_t memory = _i ? MEMORY : BODY / 2;
    start((oklo_http_server_options){.max_memory = memory}, CLIENTS);
    size_t before = allocations.live_bytes;
    size_t sent[CLIENTS] = {0};
    for (size_t i = 0; i < CLIENTS; i++)
        peer_send(&clients[i], UPLOAD);
    for (int round = 0; round < 500 && bodies < CLIENTS; round++)
        offer_bodies(sent, BODY);
    ck_assert_uint_eq(bodies, CLIENTS);
    ck_assert_uint_lt(allocations.peak_bytes - before, memory + (size_t)4 * BODY);
    close_clients(CLIENTS);
}

TEST(unfinished_bodies_are_bounded_and_give_way) {
    start((oklo_http_server_options){.max_memory = MEMORY}, CLIENTS);
    size_t before = allocations.live_bytes;
    size_t sent[CLIENTS] = {0};
    for (size_t i = 0; i < CLIENTS; i++)
        peer_send(&clients[i], UPLOAD);
    for (int round = 0; round < 400; round++)
        offer_bodies(sent, BODY - 1);
    raw_peer honest;
    server_connect(&honest);
    peer_send(&honest, UPLOAD);
    size_t offered = 0;
    for (int round = 0; round < 100 && !bodies; round++) {
        if (offered < BODY)
            offered += peer_offer(&honest, pattern_bytes(BODY) + offered, BODY - offered);
        pass_time(50 * OKLO_MILLISECOND);
    }
    ck_assert_uint_eq(bodies, 1);
    ck_assert_uint_lt(allocations.peak_bytes - before, MEMORY + (size_t)4 * BODY);
    peer_close(&honest);
    close_clients(CLIENTS);
}

TEST(a_client_that_does_not_read_gives_way) {
    start((oklo_http_server_options){.max_memory = MEMORY}, 2);
    oklo_http_request *request = server_await_parked(&clients[0], GET("/park"));
    assert_ok(oklo_http_begin(request, 200, NULL, OKLO_HTTP_UNKNOWN_LENGTH));
    assert_ok(oklo_http_write(request, pattern_bytes(PATTERN_SIZE), PATTERN_SIZE));
    for (int second = 0; second < 30 && !parked.aborts; second++)
        pass_time(OKLO_SECOND);
    ck_assert_int_eq(parked.reason, OKLO_ETOO_SLOW);
    oklo_http_abort(request);
    server_expect_alive(&clients[1]);
    close_clients(2);
}

TEST(small_writes_count_towards_the_pace) {
    enum { PIECE = 50, PIECES_A_STEP = 50 }; /* 25,000 bytes a second. */
    start((oklo_http_server_options){.max_connections = 1}, 2);
    peer_send(&clients[0], UPLOAD);
    size_t sent = 0;
    while (sent < BODY / 4) {
        for (int i = 0; i < PIECES_A_STEP; i++, sent += PIECE) {
            peer_send_bytes(&clients[0], pattern_bytes(BODY) + sent, PIECE);
            test_settle();
        }
        pass_time(100 * OKLO_MILLISECOND);
    }
    peer_send_bytes(&clients[0], pattern_bytes(BODY) + sent, BODY - sent);
    reply_expect(&clients[0], 200, "whole");
    close_clients(2);
}

TEST(a_server_with_few_clients_may_use_the_last_descriptors) {
    start((oklo_http_server_options){0}, 0);
    for (size_t i = 0; i < 2; i++)
        server_connect(&clients[i]);
    test_allow_descriptors(2);
    for (size_t i = 0; i < 2; i++)
        server_expect_alive(&clients[i]);
    test_allow_any_descriptors();
    close_clients(2);
}

TEST(giving_way_spares_a_reply_that_the_kernel_still_holds) {
    enum { REPLY = 800000 }; /* More than the client's kernel takes, and less than both do. */
    start((oklo_http_server_options){.max_connections = 1}, 2);
    oklo_http_request *request = server_await_parked(&clients[0], GET("/park"));
    assert_ok(oklo_http_respond(request, 200, NULL, pattern_bytes(REPLY), REPLY));
    pass_time(3 * OKLO_SECOND);
    peer_send(&clients[0], GET("/")); /* A closed socket would answer this with a reset. */
    ck_assert_uint_eq(reply_expect(&clients[0], 200, NULL).body_size, REPLY);
    peer_expect_end(&clients[0]);
    peer_shutdown(&clients[0]);
    server_expect_alive(&clients[1]);
    close_clients(2);
}

/* It is more than counts as small input, and yet leaves in one packet. */
static void send_large_request(raw_peer *client, const char *path) {
    char text[9000];
    (void)snprintf(text, sizeof text, HEAD_OF("PUT %s", "Content-Length: 8000\r\n") "%8000s", path,
                   "");
    peer_send(client, text);
}

static void spend_the_memory_on_a_waiting_request(size_t count) {
    start((oklo_http_server_options){.max_memory = 8000}, count);
    send_large_request(&clients[0], "/park");
    run_until(parked.request);
}

TEST(waiting_requests_that_hold_all_the_memory_stop_no_others) {
    spend_the_memory_on_a_waiting_request(3);
    peer_send(&clients[1], GET("/"));
    send_large_request(&clients[2], "/echo");
    pass_time(OKLO_SECOND);
    reply_expect(&clients[1], 200, "hello");
    ck_assert_uint_eq(reply_expect(&clients[2], 200, NULL).body_size, 8000);
    pass_time(60 * OKLO_SECOND);
    oklo_http_respond_text(parked.request, 200, "late");
    reply_expect(&clients[0], 200, "late");
    close_clients(3);
}

TEST(a_waiting_request_gives_way_if_it_keeps_others_waiting_for_long) {
    spend_the_memory_on_a_waiting_request(2);
    int reviews = 0;
    for (; reviews < 400 && !parked.aborts; reviews++) {
        send_large_request(&clients[1], "/");
        pass_time(300 * OKLO_MILLISECOND);
        reply_expect(&clients[1], 200, "hello");
    }
    ck_assert_int_gt(reviews, 50);
    ck_assert_int_eq(parked.reason, OKLO_ETOO_SLOW);
    oklo_http_abort(parked.request);
    close_clients(2);
}

TEST(two_queued_files_fill_a_connection) {
    start((oklo_http_server_options){0}, 1);
    int file = pattern_file(10);
    oklo_http_request *request = server_await_parked(&clients[0], GET("/park"));
    assert_ok(oklo_http_begin(request, 200, NULL, 2));
    for (int i = 0; i < 2; i++) {
        ck_assert(!oklo_http_is_full(request));
        assert_ok(oklo_http_write_file(request, file, 0, 1, NULL, NULL));
    }
    ck_assert(oklo_http_is_full(request));
    run_until(parked.drains);
    assert_ok(oklo_http_end(request));
    close(file);
    close_clients(1);
}

static int opened;

static void count_open(oklo_http_observer *observer, const oklo_http_connection *connection) {
    (void)observer, (void)connection;
    opened++;
}

static oklo_http_observer counter = {.on_open = count_open};

TEST(a_file_server_leaves_a_descriptor_for_each_client) {
    start((oklo_http_server_options){0}, 0);
    opened = 0;
    assert_ok(oklo_http_server_observe(test_server, &counter));
    assert_ok(
        oklo_http_route_files(test_server, "/files/*", &(oklo_http_files_options){.root = "."}));
    for (size_t i = 0; i < CLIENTS; i++)
        server_connect(&clients[i]);
    test_allow_descriptors(CLIENTS);
    test_settle();
    ck_assert_int_gt(opened, 0);
    ck_assert_int_le(opened, CLIENTS / 2);
    test_allow_any_descriptors();
    pass_time(2 * OKLO_SECOND);
    ck_assert_int_eq(opened, CLIENTS);
    close_clients(CLIENTS);
}

TEST(an_observer_on_two_servers_brings_no_other_with_it) {
    static oklo_http_observer shared;
    start((oklo_http_server_options){0}, 0);
    opened = 0;
    oklo_http_server *second;
    assert_ok(oklo_http_server_create(&second, loop, NULL));
    assert_ok(oklo_http_server_observe(test_server, &shared));
    assert_ok(oklo_http_server_observe(second, &counter));
    assert_ok(oklo_http_server_observe(second, &shared));
    assert_error(oklo_http_server_observe(second, &shared), -EEXIST);
    server_connect(&clients[0]);
    server_expect_alive(&clients[0]);
    ck_assert_int_eq(opened, 0);
    close_clients(1);
}
