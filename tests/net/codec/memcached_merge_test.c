#include "../../support/net/cache_fixture.h"

static watched_call gets[3];

static void start_gets(void) {
    cache_start();
    assert_ok(oklo_memcached_add_merging(&cache));
    watch_call(&gets[0], oklo_memcached_get(cache, S("a")));
    watch_call(&gets[1], oklo_memcached_get(cache, S("b")));
    watch_call(&gets[2], oklo_memcached_get(cache, S("a")));
}

static void expect_item(size_t index, const char *value) {
    oklo_memcached_reply *reply = await_call(&gets[index], 0);
    ck_assert_int_eq(reply->status, *value ? OKLO_MEMCACHED_OK : OKLO_MEMCACHED_NOT_FOUND);
    ck_assert(reply->count == 1 && !*reply->text);
    ck_assert_str_eq(reply->items[0].value.data, value);
    oklo_result_free(loop, &gets[index].result);
}

TEST(merged_gets_keep_their_place_and_each_has_its_own_reply) {
    start_gets();
    oklo_future *set = oklo_memcached_set(cache, S("b"), S("B"), 0);
    oklo_future *bad = oklo_memcached_get(cache, S("a b"));
    for (int i = 0; i < 101; i++)
        ck_assert_ptr_nonnull(oklo_memcached_get(cache, S("c")));
    cache_ask(set, "get a b a\r\nset b 0 0 1\r\nB\r\nget");
    for (int i = 0; i < 100; i++)
        peer_expect(&peer, " c");
    peer_expect(&peer, "\r\nget c\r\n");
    expect_refusal(bad, OKLO_EKEY);
    peer_send(&peer, "VALUE a 0 1\r\nA\r\nVALUE a 0 1\r\nA\r\nEND\r\n");
    expect_item(0, "A");
    expect_item(1, "");
    expect_item(2, "A");
    test_destroy_loop();
    cache_stop();
}
END_TEST

TEST(merged_gets_are_cancelled_singly_and_share_an_error) {
    start_gets();
    oklo_future_cancel(gets[0].future);
    oklo_service_close(cache);
    peer_accept(&peer);
    peer_expect(&peer, "get a b a\r\n");
    peer_send(&peer, "VALUE a 0 1\r\nA\r\nVALUE b 0 1\r\nB\r\nSERVER_ERROR no\r\n");
    await_call(&gets[0], -ECANCELED);
    expect_item(1, "B");
    oklo_memcached_reply *reply = await_call(&gets[2], OKLO_EREMOTE);
    ck_assert_str_eq(reply->text, "SERVER_ERROR no");
    oklo_result_free(loop, &gets[2].result);
    peer_expect_end(&peer);
    cache_stop();
}
END_TEST

TEST_EACH(merged_gets_that_are_all_cancelled_let_the_loop_go, 0, 5) {
    start_gets();
    for (int turn = 0; turn < _i; turn++)
        assert_ok(oklo_loop_step(loop, 0));
    for (size_t i = 0; i < COUNT(gets); i++)
        oklo_future_cancel(gets[i].future);
    assert_ok(oklo_loop_run(loop));
    for (size_t i = 0; i < COUNT(gets); i++)
        ck_assert(gets[i].result.cancelled);
    cache_stop();
}
END_TEST

static void get_merged(void) {
    oklo_endpoint endpoint = peer_server_open();
    if (!oklo_memcached_client_create(&cache, loop, &endpoint, NULL) &&
        !oklo_memcached_add_merging(&cache))
        ck_assert(
            cache_succeeds(oklo_memcached_get(cache, S("q")), "VALUE q 0 3\r\njob\r\nEND\r\n") ||
            allocations.failed);
    cache_stop();
}

TEST(any_allocation_may_fail) {
    test_fail_each_allocation(get_merged);
}
END_TEST
