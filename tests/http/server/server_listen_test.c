/* One server in several places. */
#include "../../support/http/server_fixture.h"
#include "../../support/net/awkward_transport.h"
#include "../../support/net/network.h"

#include <unistd.h>

static raw_peer client;

static oklo_address listen_on(oklo_listen_options options) {
    oklo_address bound;
    assert_ok(oklo_http_server_listen(test_server, &options, &bound));
    return bound;
}

static void note_closed(void *closed) {
    *(bool *)closed = true;
}

TEST(plain_secure_and_unix_places_share_the_routes_and_the_drain) {
    assert_ok(server_try_start(NULL));
    oklo_address places[] = {*oklo_http_server_address(test_server),
                             listen_on((oklo_listen_options){.transport = &awkward_transport}),
                             listen_on((oklo_listen_options){.host = network_make_path()})};
    raw_peer clients[COUNT(places)];
    for (size_t i = 0; i < COUNT(places); i++) {
        bool is_secure = i == 1;
        peer_connect(&clients[i], &places[i]);
        peer_expect(&clients[i], is_secure ? "hello" : "");
        oklo_http_request *request =
            server_await_parked(&clients[i], is_secure ? "!" GET("/park") : GET("/park"));
        ck_assert_int_eq(oklo_http_is_secure(request), is_secure);
        oklo_http_respond_text(request, 200, "here");
        reply_expect(&clients[i], 200, "here");
    }
    bool closed = false;
    oklo_http_server_close(test_server, OKLO_NEVER, note_closed, &closed);
    assert_error(oklo_http_server_listen(test_server, NULL, NULL), -ECANCELED);
    for (size_t i = 0; i < COUNT(places); i++) {
        peer_await_end(&clients[i]);
        peer_close(&clients[i]);
        int fd = socket(places[i].as.any.sa_family, SOCK_STREAM, 0);
        ck_assert_int_lt(connect(fd, &places[i].as.any, places[i].size), 0);
        close(fd);
    }
    run_until(closed);
    network_remove_path();
}

TEST_EACH(both_wildcards_take_one_port_in_either_order, 0, 2) {
    static const char *const wildcards[] = {"0.0.0.0", "::"}, *const hosts[] = {"127.0.0.1", "::1"};
    int probe = network_listen("::1", &(uint16_t){0}, -1);
    if (probe < 0)
        return;
    close(probe);
    assert_ok(server_try_start(&(oklo_http_server_options){.listen.host = wildcards[_i]}));
    uint16_t port = oklo_address_port(oklo_http_server_address(test_server));
    oklo_listen_options other = {.host = wildcards[!_i], .port = port};
    oklo_address address = listen_on(other);
    ck_assert_uint_eq(oklo_address_port(&address), port);
    for (size_t i = 0; i < COUNT(hosts); i++) {
        assert_ok(oklo_address_parse(&address, hosts[i], port));
        peer_connect(&client, &address);
        server_expect_alive(&client);
        peer_close(&client);
    }
    other.transport = &awkward_transport;
    assert_error(oklo_http_server_listen(test_server, &other, NULL), -EADDRINUSE);
}

TEST(a_place_that_is_refused_costs_no_other) {
    server_start(&client, NULL);
    oklo_listen_options taken = {.port = oklo_address_port(oklo_http_server_address(test_server))};
    assert_error(oklo_http_server_listen(test_server, &taken, NULL), -EADDRINUSE);
    for (int i = 1; i < 32; i++)
        assert_ok(oklo_http_server_listen(test_server, NULL, NULL));
    assert_error(oklo_http_server_listen(test_server, NULL, NULL), -ENOSPC);
    server_expect_alive(&client);
    peer_close(&client);
}

TEST(a_full_server_gives_its_places_turns) {
    test_freeze_clock();
    server_start(&client, &(oklo_http_server_options){.max_connections = 1});
    server_expect_alive(&client);
    oklo_address places[] = {listen_on((oklo_listen_options){0}),
                             listen_on((oklo_listen_options){0})};
    raw_peer waiting[4];
    for (size_t i = 0; i < COUNT(waiting); i++) {
        peer_connect(&waiting[i], &places[i % 2]);
        peer_send(&waiting[i], GET("/"));
    }
    for (size_t i = 0; i < COUNT(waiting); i++) {
        peer_expect_silence(&waiting[i]);
        peer_close(i ? &waiting[i - 1] : &client);
        reply_expect(&waiting[i], 200, "hello");
    }
    peer_close(&waiting[3]);
}

TEST(a_transport_is_exchanged_for_its_http_variant) {
    oklo_transport outer = {.for_http = &awkward_transport};
    server_start(&client, &(oklo_http_server_options){.listen.transport = &outer});
    peer_expect(&client, "hello");
    peer_close(&client);
}

TEST(sessions_fill_a_server_and_a_stalled_handshake_times_out) {
    test_freeze_clock();
    assert_ok(server_try_start(&(oklo_http_server_options){.listen.transport = &awkward_transport,
                                                           .max_memory = 5 * 64 * 1024}));
    raw_peer clients[6];
    for (size_t i = 0; i < COUNT(clients); i++)
        server_connect(&clients[i]);
    peer_expect(&clients[4], "hello");
    peer_expect_silence(&clients[5]);
    ck_assert_int_eq(awkward.opens, 5);

    peer_expect(&clients[0], "hello");
    peer_send(&clients[0], "!");
    server_expect_alive(&clients[0]);
    pass_time(OKLO_SECOND / 2);
    peer_expect(&clients[5], "hello");
    ck_assert_int_eq(awkward.closes, 0);

    pass_time(70 * OKLO_SECOND);
    for (size_t i = 0; i < COUNT(clients); i++) {
        peer_await_end(&clients[i]);
        peer_close(&clients[i]);
    }
}
