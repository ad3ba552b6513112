#include "../../support/http/scripted.h"

#include <oklo/net/codec/memcached.h>
#include <oklo/net/service/filters.h>

static oklo_service *cache;
static raw_peer peer;
static watched_call call;

static void start(void) {
    oklo_endpoint endpoint = scripted_listen();
    assert_ok(oklo_memcached_client_create(&cache, loop, &endpoint, NULL));
}

static void stop(void) {
    oklo_result_free(loop, &call.result);
    if (peer.data)
        peer_close(&peer);
    scripted_stop();
}

static void ask(oklo_future *future, const char *request) {
    oklo_result_free(loop, &call.result);
    watch_call(&call, future);
    if (!peer.data)
        scripted_accept(&peer);
    peer_expect(&peer, request);
}

/* The reply lasts until the next call. */
static oklo_memcached_reply *exchange(oklo_future *future, const char *request, const char *answer,
                                      oklo_memcached_status status) {
    ask(future, request);
    peer_send(&peer, answer);
    oklo_memcached_reply *reply =
        await_call(&call, status == OKLO_MEMCACHED_ERROR ? OKLO_EREMOTE : 0);
    ck_assert_int_eq(reply->status, status);
    return reply;
}

/* ---- Memcached ---- */

TEST(reads_give_an_item_for_each_key) {
    start();
    oklo_memcached_item *items =
        exchange(oklo_memcached_get(cache, S("k")), "get k\r\n",
                 "VALUE k 4294967295 5\r\nEND\r\n\r\nEND\r\n", OKLO_MEMCACHED_OK)
            ->items;
    ck_assert(items->found && items->flags == UINT32_MAX && items->value.size == 5);
    ck_assert_str_eq(items->value.data, "END\r\n");

    items = exchange(oklo_memcached_gets(cache, S("k")), "gets k\r\n",
                     "VALUE k 0 0 18446744073709551615\r\n\r\nEND\r\n", OKLO_MEMCACHED_OK)
                ->items;
    ck_assert(items->found && !items->value.size && items->cas == UINT64_MAX);

    oklo_slice keys[] = {S("a"), S("b"), S("c"), S("b")};
    oklo_memcached_reply *reply =
        exchange(oklo_memcached_get_many(cache, keys, 4), "get a b c b\r\n",
                 "VALUE b 0 1\r\nB\r\nVALUE b 0 1\r\nB\r\nEND\r\n", OKLO_MEMCACHED_NOT_FOUND);
    ck_assert_uint_eq(reply->count, 4);
    for (size_t i = 0; i < 4; i++) {
        ck_assert_int_eq(reply->items[i].found, i % 2);
        ck_assert_str_eq(reply->items[i].value.data, i % 2 ? "B" : "");
    }
    stop();
}
END_TEST

TEST(items_may_come_in_any_order_but_only_as_often_as_asked) {
    start();
    oklo_slice keys[] = {S("b"), S("aa"), S("c"), S("b"), S("a")};
    const char *values[] = {"B", "AA", "", "B", "A"};
    oklo_memcached_reply *reply = exchange(
        oklo_memcached_get_many(cache, keys, 5), "get b aa c b a\r\n",
        "VALUE b 0 1\r\nB\r\nVALUE a 0 1\r\nA\r\nVALUE b 0 1\r\nB\r\nVALUE aa 0 2\r\nAA\r\nEND\r\n",
        OKLO_MEMCACHED_NOT_FOUND);
    for (size_t i = 0; i < COUNT(keys); i++)
        ck_assert_str_eq(reply->items[i].value.data, values[i]);
    ask(oklo_memcached_get_many(cache, keys, 3), "get b aa c\r\n");
    peer_send(&peer, "VALUE b 0 1\r\nB\r\nVALUE b 0 1\r\nB\r\nEND\r\n");
    await_failure(&call, OKLO_EFRAME, false);
    stop();
}
END_TEST

TEST(changes_report_their_outcomes) {
    start();
    exchange(oklo_memcached_set(cache, S("k"), S("a\r\nb"), 60), "set k 0 60 4\r\na\r\nb\r\n",
             "STORED\r\n", OKLO_MEMCACHED_OK);
    exchange(oklo_memcached_add(cache, S("k"), S(""), 0), "add k 0 0 0\r\n\r\n", "NOT_STORED\r\n",
             OKLO_MEMCACHED_NOT_STORED);
    exchange(oklo_memcached_cas(cache, S("k"), S("v"), 0, 77), "cas k 0 0 1 77\r\nv\r\n",
             "EXISTS\r\n", OKLO_MEMCACHED_CHANGED);
    exchange(oklo_memcached_delete(cache, S("k")), "delete k\r\n", "DELETED\r\n",
             OKLO_MEMCACHED_OK);
    exchange(oklo_memcached_incr(cache, S("k"), 1), "incr k 1\r\n", "NOT_FOUND\r\n",
             OKLO_MEMCACHED_NOT_FOUND);
    oklo_memcached_reply *reply = exchange(oklo_memcached_incr(cache, S("k"), UINT64_MAX),
                                           "incr k 18446744073709551615\r\n", "12 \r\n", 0);
    ck_assert_uint_eq(reply->number, 12);
    oklo_memcached_request request = {
        .command = OKLO_MEMCACHED_SET, .key = S("k"), .flags = 9, .expiry = 2000000000};
    exchange(oklo_service_call(cache, &request, NULL), "set k 9 2000000000 0\r\n\r\n", "STORED\r\n",
             OKLO_MEMCACHED_OK);
    stop();
}
END_TEST

TEST(replies_may_be_split_anywhere) {
    start();
    oklo_slice keys[] = {S("a"), S("b")};
    oklo_slice answers = S("VALUE a 1 3\r\n\0\r\n\r\nVALUE b 2 0\r\n\r\nEND\r\n41\r\n");
    for (size_t cut = 0; cut < answers.size; cut++) {
        watched_call first;
        watch_call(&first, oklo_memcached_get_many(cache, keys, 2));
        ask(oklo_memcached_incr(cache, S("n"), 1), "get a b\r\nincr n 1\r\n");
        scripted_send_split(&peer, answers, cut);
        oklo_memcached_reply *reply = await_call(&first, 0);
        ck_assert(oklo_slice_equals(reply->items[0].value, S("\0\r\n")));
        ck_assert(reply->items[1].found && reply->items[1].flags == 2);
        oklo_result_free(loop, &first.result);
        reply = await_call(&call, 0);
        ck_assert_uint_eq(reply->number, 41);
    }
    stop();
}
END_TEST

TEST(a_call_keeps_its_own_copy_of_the_arguments) {
    start();
    char text[] = "abc";
    oklo_slice keys[] = {{text, 1}, {text + 1, 2}};
    oklo_future *set = oklo_memcached_set(cache, keys[0], keys[1], 0);
    ck_assert_ptr_nonnull(oklo_memcached_get_many(cache, keys, 2));
    memset(text, 0, sizeof text);
    memset(keys, 0, sizeof keys);
    ask(set, "set a 0 0 2\r\nbc\r\nget a bc\r\n");
    stop();
}
END_TEST

TEST(bad_keys_and_members_are_refused) {
    start();
    char longest[OKLO_MEMCACHED_MAX_KEY + 1];
    memset(longest, '\xe9', sizeof longest);
    oklo_slice bad[] = {S(""),     S("a b"), S("a\r\nflush_all"),      S("a\n"), S("a\0b"),
                        S("\x7f"), S("a\t"), {longest, sizeof longest}};
    for (size_t i = 0; i < COUNT(bad); i++) {
        expect_refusal(oklo_memcached_set(cache, bad[i], S("v"), 0), OKLO_EKEY);
        expect_refusal(oklo_memcached_get_many(cache, (oklo_slice[]){S("a"), bad[i]}, 2),
                       OKLO_EKEY);
    }
    expect_refusal(oklo_kestrel_take(cache, S("q/open"), 0), OKLO_EKEY);
    expect_refusal(oklo_memcached_get_many(cache, NULL, 0), -EINVAL);
    oklo_memcached_request requests[] = {
        {.command = OKLO_MEMCACHED_SET, .expiry = 31 * 24 * 60 * 60},
        {.command = OKLO_MEMCACHED_SET, .expiry = UINT32_MAX},
        {.command = OKLO_KESTREL_PUT, .expiry = 1000000},
        {.command = OKLO_MEMCACHED_DELETE, .keys = bad, .key_count = 1},
        {.command = OKLO_MEMCACHED_GET, .wait = 1},
        {.command = OKLO_KESTREL_TAKE, .wait = OKLO_NEVER},
        {.command = OKLO_KESTREL_CONFIRM},
        {.command = (oklo_memcached_command)99}};
    for (size_t i = 0; i < COUNT(requests); i++) {
        requests[i].key = S("k");
        expect_refusal(oklo_memcached_call(cache, &requests[i], NULL), -EINVAL);
    }
    oklo_memcached_request huge = {
        .command = OKLO_MEMCACHED_SET, .key = S("k"), .value = {"", SIZE_MAX}};
    expect_refusal(oklo_memcached_call(cache, &huge, NULL), OKLO_EFRAME_TOO_LARGE);
    expect_refusal(oklo_service_call(cache, &huge, NULL), OKLO_EFRAME_TOO_LARGE);
    ck_assert(!scripted_has_caller());
    ask(oklo_memcached_get(cache, (oklo_slice){longest, sizeof longest - 1}), "get \xe9");
    stop();
}
END_TEST

/* The size limit stops the good keys, so that none need be sent. */
TEST(every_byte_of_a_key_is_checked_wherever_it_is) {
    oklo_endpoint endpoint = scripted_listen();
    assert_ok(oklo_memcached_client_create(&cache, loop, &endpoint,
                                           &(oklo_codec_client_options){.max_frame = 1}));
    for (unsigned i = 0; i < 256 * 17; i++) {
        char key[] = "!~\x80\xff\xa0!~\x80\xff\xa0!~\x80\xff\xa0!~";
        unsigned byte = i % 256;
        key[i / 256] = (char)byte;
        oklo_result result = oklo_future_wait(loop, oklo_memcached_get(cache, S(key)));
        assert_error(result.error, byte > ' ' && byte != 0x7f ? OKLO_EFRAME_TOO_LARGE : OKLO_EKEY);
    }
    stop();
}
END_TEST

TEST(errors_carry_their_text_and_only_some_end_the_connection) {
    start();
    ck_assert_str_eq(exchange(oklo_memcached_get(cache, S("k")), "get k\r\n",
                              "SERVER_ERROR out of \x1b[memory\r\n", OKLO_MEMCACHED_ERROR)
                         ->text,
                     "SERVER_ERROR out of ?[memory");
    exchange(oklo_memcached_incr(cache, S("k"), 1), "incr k 1\r\n",
             "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n",
             OKLO_MEMCACHED_ERROR);
    /* A server that does not know the command takes the value for another. */
    oklo_future *cas = oklo_memcached_cas(cache, S("k"), S("get k"), 0, 1);
    watched_call next;
    watch_call(&next, oklo_memcached_get(cache, S("k")));
    exchange(cas, "cas k 0 0 5 1\r\nget k\r\nget k\r\n", "ERROR\r\nEND\r\n", OKLO_MEMCACHED_ERROR);
    await_failure(&next, OKLO_ECLOSED, false);
    stop();
}
END_TEST

static const struct {
    const char *answer;
    int error;
} faults[] = {
    {"\n", OKLO_EFRAME},
    {"END\n", OKLO_EFRAME},
    {"STORED\r\n", OKLO_EFRAME},
    {"HTTP/1.1 400 Bad Request\r\n", OKLO_EFRAME},
    {"VALUE other 0 1 1\r\nv\r\nEND\r\n", OKLO_EFRAME},
    {"VALUE k 0 1 1\r\nv\r\nVALUE k 0 1 1\r\nv\r\nEND\r\n", OKLO_EFRAME},
    {"VALUE k 0 1\r\nv\r\nEND\r\n", OKLO_EFRAME},
    {"VALUE k 0 1 1\r\nvv\r\nEND\r\n", OKLO_EFRAME},
    {"VALUE k 0 -1 1\r\n", OKLO_EFRAME},
    {"VALUE k\r\n", OKLO_EFRAME},
    {"VALUE k 0 1 1 1\r\n", OKLO_EFRAME},
    {"VALUE k 4294967296 1 1\r\n", OKLO_EFRAME},
    {"VALUE k 0 18446744073709551617 1\r\n", OKLO_EFRAME},
    {"VALUE k 0 18446744073709551615 1\r\n", OKLO_EFRAME_TOO_LARGE},
    {"VALUE k 0 16777216 1\r\n", OKLO_EFRAME_TOO_LARGE},
};

TEST(a_bad_reply_fails_its_connection_without_waiting_for_more) {
    start();
    for (size_t i = 0; i < COUNT(faults); i++) {
        ask(oklo_memcached_gets(cache, S("k")), "gets k\r\n");
        peer_send(&peer, faults[i].answer);
        await_failure(&call, faults[i].error, false);
        peer_close(&peer);
    }
    ask(oklo_memcached_gets(cache, S("k")), "gets k\r\n");
    for (int i = 0; i < 64; i++)
        peer_send(&peer, "a line's sixteen");
    await_failure(&call, OKLO_EFRAME, false);
    stop();
}
END_TEST

TEST(a_lost_get_is_retried_and_a_lost_queue_read_is_not) {
    start();
    assert_ok(oklo_service_add_retry(&cache, NULL));
    ask(oklo_memcached_get(cache, S("k")), "get k\r\n");
    peer_close(&peer);
    scripted_accept(&peer);
    peer_expect(&peer, "get k\r\n");
    peer_send(&peer, "END\r\n");
    await_call(&call, 0);
    ask(oklo_kestrel_take(cache, S("q"), 0), "get q\r\n");
    peer_close(&peer);
    await_failure(&call, OKLO_ECLOSED, false);
    oklo_memcached_command never[] = {OKLO_MEMCACHED_ADD, OKLO_MEMCACHED_CAS, OKLO_MEMCACHED_INCR,
                                      OKLO_KESTREL_PUT, OKLO_KESTREL_OPEN};
    for (size_t i = 0; i < COUNT(never); i++) {
        oklo_memcached_request request = {.command = never[i]};
        ck_assert(!oklo_service_protocol(cache)->is_idempotent(&request));
    }
    stop();
}
END_TEST

TEST(a_bad_request_is_not_retried_and_does_not_count_against_the_server) {
    start();
    assert_ok(oklo_service_add_accrual(&cache, &(oklo_accrual_options){.failures = 1}));
    assert_ok(oklo_service_add_retry(&cache, NULL));
    oklo_memcached_request huge = {
        .command = OKLO_MEMCACHED_SET, .key = S("k"), .value = {"", 1 << 25}};
    expect_refusal(oklo_service_call(cache, &huge, NULL), OKLO_EFRAME_TOO_LARGE);
    exchange(oklo_memcached_set(cache, S("k"), S("v"), 0), "set k 0 0 1\r\nv\r\n",
             "SERVER_ERROR object too large for cache\r\n", OKLO_MEMCACHED_ERROR);
    exchange(oklo_memcached_incr(cache, S("k"), 1), "incr k 1\r\n",
             "CLIENT_ERROR cannot increment or decrement non-numeric value\r\n",
             OKLO_MEMCACHED_ERROR);
    ck_assert_int_eq(oklo_service_status(cache), OKLO_STATUS_OPEN);
    exchange(oklo_memcached_incr(cache, S("k"), 1), "incr k 1\r\n",
             "SERVER_ERROR out of memory\r\n", OKLO_MEMCACHED_ERROR);
    ck_assert_int_eq(oklo_service_status(cache), OKLO_STATUS_DEAD);
    stop();
}
END_TEST

/* ---- Merging ---- */

static watched_call gets[3];

static void start_gets(void) {
    start();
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
    ask(set, "get a b a\r\nset b 0 0 1\r\nB\r\nget");
    for (int i = 0; i < 100; i++)
        peer_expect(&peer, " c");
    peer_expect(&peer, "\r\nget c\r\n");
    expect_refusal(bad, OKLO_EKEY);
    peer_send(&peer, "VALUE a 0 1\r\nA\r\nVALUE a 0 1\r\nA\r\nEND\r\n");
    expect_item(0, "A");
    expect_item(1, "");
    expect_item(2, "A");
    test_destroy_loop();
    stop();
}
END_TEST

TEST(merged_gets_are_cancelled_singly_and_share_an_error) {
    start_gets();
    oklo_future_cancel(gets[0].future);
    oklo_service_close(cache);
    scripted_accept(&peer);
    peer_expect(&peer, "get a b a\r\n");
    peer_send(&peer, "VALUE a 0 1\r\nA\r\nVALUE b 0 1\r\nB\r\nSERVER_ERROR no\r\n");
    await_call(&gets[0], -ECANCELED);
    expect_item(1, "B");
    oklo_memcached_reply *reply = await_call(&gets[2], OKLO_EREMOTE);
    ck_assert_str_eq(reply->text, "SERVER_ERROR no");
    oklo_result_free(loop, &gets[2].result);
    peer_expect_end(&peer);
    stop();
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
    stop();
}
END_TEST

/* ---- Kestrel ---- */

static const char item[] = "VALUE q 0 3\r\njob\r\nEND\r\n";

static oklo_result open_item(void) {
    exchange(oklo_kestrel_open(cache, S("q"), 0), "get q/open\r\n", item, OKLO_MEMCACHED_OK);
    return oklo_result_take(&call.result);
}

/* Another call works, and not on `peer`, which is busy. */
static void expect_call_elsewhere(void) {
    raw_peer other;
    watched_call put;
    watch_call(&put, oklo_kestrel_put(cache, S("r"), S("v")));
    scripted_accept(&other);
    peer_expect(&other, "set r 0 0 1\r\nv\r\n");
    peer_send(&other, "STORED\r\n");
    await_call(&put, 0);
    oklo_result_free(loop, &put.result);
    peer_close(&other);
}

TEST(queue_reads_put_their_options_on_the_key) {
    start();
    oklo_memcached_reply *reply =
        exchange(oklo_kestrel_take(cache, S("q"), 0), "get q\r\n", item, OKLO_MEMCACHED_OK);
    ck_assert_str_eq(reply->items[0].value.data, "job");
    exchange(oklo_kestrel_peek(cache, S("q"), 1), "get q/t=1/peek\r\n", item, OKLO_MEMCACHED_OK);
    reply = exchange(oklo_kestrel_open(cache, S("q"), OKLO_SECOND), "get q/t=1000/open\r\n",
                     "END\r\n", OKLO_MEMCACHED_NOT_FOUND);
    expect_refusal(oklo_kestrel_confirm(reply), OKLO_ECLOSED);
    stop();
}
END_TEST

TEST(a_waiting_read_holds_up_nothing_and_has_its_wait_on_top_of_the_timeout) {
    test_freeze_clock();
    start();
    ask(oklo_kestrel_take(cache, S("q"), 60 * OKLO_SECOND), "get q/t=60000\r\n");
    expect_call_elsewhere();
    pass_time(69 * OKLO_SECOND);
    ck_assert(!call.is_done);
    pass_time(OKLO_SECOND);
    await_failure(&call, OKLO_ERESPONSE_TIMEOUT, false);
    stop();
}
END_TEST

TEST(waiting_reads_leave_a_connection_for_other_calls) {
    oklo_endpoint endpoint = scripted_listen();
    assert_ok(oklo_memcached_client_create(&cache, loop, &endpoint,
                                           &(oklo_codec_client_options){.max_connections = 2}));
    ask(oklo_kestrel_take(cache, S("q"), OKLO_SECOND), "get q/t=1000\r\n");
    expect_refusal(oklo_kestrel_take(cache, S("q"), OKLO_SECOND), OKLO_EQUEUE_FULL);
    expect_call_elsewhere();
    oklo_future_cancel(call.future); /* The server must not go on to give it an item. */
    peer_expect_end(&peer);
    stop();
}
END_TEST

TEST_EACH(an_open_read_ends_on_its_own_connection_which_is_then_reused, 0, 2) {
    start();
    oklo_result opened = open_item();
    expect_call_elsewhere();
    assert_ok(oklo_loop_run(loop));
    oklo_future *end = (_i ? oklo_kestrel_abort : oklo_kestrel_confirm)(opened.value);
    expect_refusal(oklo_kestrel_confirm(opened.value), OKLO_ECLOSED);
    oklo_result_free(loop, &opened);
    exchange(end, _i ? "get q/abort\r\n" : "get q/close\r\n", "END\r\n", OKLO_MEMCACHED_OK);
    exchange(oklo_kestrel_take(cache, S("q"), 0), "get q\r\n", item, OKLO_MEMCACHED_OK);
    stop();
}
END_TEST

TEST_EACH(an_open_read_that_is_not_ended_closes_its_connection, 0, 3) {
    start();
    oklo_result opened = open_item();
    if (_i == 1)
        oklo_future_drop(oklo_kestrel_confirm(opened.value));
    if (_i == 2)
        exchange(oklo_kestrel_confirm(opened.value), "get q/close\r\n", "SERVER_ERROR no\r\n",
                 OKLO_MEMCACHED_ERROR);
    oklo_result_free(loop, &opened);
    peer_expect_end(&peer);
    stop();
}
END_TEST

TEST(an_item_whose_connection_is_lost_cannot_be_confirmed) {
    start();
    oklo_result opened = open_item();
    oklo_service_close(cache);
    peer_shutdown(&peer);
    peer_expect_end(&peer);
    expect_refusal(oklo_kestrel_confirm(opened.value), OKLO_ECLOSED);
    oklo_result_free(loop, &opened);
    stop();
}
END_TEST

TEST(teardown_frees_an_open_read_that_no_one_took) {
    start();
    ck_assert_ptr_nonnull(oklo_kestrel_open(cache, S("q"), 0));
    scripted_accept(&peer);
    peer_expect(&peer, "get q/open\r\n");
    peer_send(&peer, item);
    test_settle();
    test_destroy_loop();
    stop();
}
END_TEST

/* ---- Memory ---- */

/* Answers each request, if one comes, until the call is done. */
static bool succeeds(oklo_future *future, const char *answer) {
    watch_call(&call, future);
    while (!call.is_done) {
        assert_ok(oklo_loop_step(loop, 0));
        if (!peer.data && scripted_has_caller())
            scripted_accept(&peer);
        if (peer.data && peer_receive(&peer))
            scripted_send_split(&peer, oklo_slice_of(answer), 4);
    }
    if (call.result.error)
        assert_error(call.result.error, -ENOMEM);
    return !call.result.error;
}

static void open_and_confirm(void) {
    oklo_endpoint endpoint = scripted_listen();
    if (!oklo_memcached_client_create(&cache, loop, &endpoint, NULL) &&
        succeeds(oklo_kestrel_open(cache, S("q"), 0), item)) {
        oklo_result opened = oklo_result_take(&call.result);
        ck_assert(succeeds(oklo_kestrel_confirm(opened.value), "END\r\n") || allocations.failed);
        oklo_result_free(loop, &opened);
    }
    stop();
}

static void get_merged(void) {
    oklo_endpoint endpoint = scripted_listen();
    if (!oklo_memcached_client_create(&cache, loop, &endpoint, NULL) &&
        !oklo_memcached_add_merging(&cache))
        ck_assert(succeeds(oklo_memcached_get(cache, S("q")), item) || allocations.failed);
    stop();
}

TEST_EACH(any_allocation_may_fail, 0, 2) {
    test_fail_each_allocation(_i ? get_merged : open_and_confirm);
}
END_TEST

TEST_EACH(a_value_that_is_not_stored_is_an_error_but_no_fault_of_the_server, 0, 2) {
    start();
    ask(_i ? oklo_kestrel_put(cache, S("q"), S("v")) : oklo_memcached_set(cache, S("q"), S("v"), 0),
        "set q 0 0 1\r\nv\r\n");
    peer_send(&peer, "NOT_STORED\r\n");
    const oklo_memcached_reply *reply = await_call(&call, OKLO_EREMOTE);
    ck_assert_int_eq(reply->status, OKLO_MEMCACHED_NOT_STORED);
    ck_assert_str_eq(reply->text, "NOT_STORED");
    ck_assert(!oklo_service_has_failed(cache, &call.result));
    stop();
}
END_TEST

TEST_EACH(a_lost_connection_s_calls_are_sent_again_in_order, 0, 10) {
    static const char both[] = "set k 0 0 3\r\nold\r\nget k\r\ndelete k\r\n";
    start();
    assert_ok(oklo_service_add_retry(&cache, &(oklo_retry_options){.backoff.seed = (uint64_t)_i}));
    watched_call earlier[2];
    watch_call(&earlier[0], oklo_memcached_set(cache, S("k"), S("old"), 0));
    watch_call(&earlier[1], oklo_memcached_get(cache, S("k")));
    ask(oklo_memcached_delete(cache, S("k")), both);
    peer_close(&peer);
    scripted_accept(&peer);
    peer_expect(&peer, both);
    peer_send(&peer, "STORED\r\nEND\r\nDELETED\r\n");
    await_call(&call, 0);
    for (size_t i = 0; i < COUNT(earlier); i++) {
        await_call(&earlier[i], 0);
        oklo_result_free(loop, &earlier[i].result);
    }
    stop();
}
END_TEST

TEST_EACH(a_get_keeps_its_context_s_deadline_even_if_it_is_merged, 0, 2) {
    test_freeze_clock();
    start();
    if (_i)
        assert_ok(oklo_memcached_add_merging(&cache));
    oklo_memcached_request get = {.key = S("k")};
    oklo_context context = {.deadline = oklo_loop_now(loop) + OKLO_SECOND};
    ask(oklo_memcached_call(cache, &get, &context), "get k\r\n");
    test_advance_clock(OKLO_SECOND);
    await_call(&call, OKLO_EDEADLINE);
    watch_call(&call, oklo_memcached_call(cache, &get, &context));
    await_call(&call, OKLO_EDEADLINE);
    ck_assert(call.result.not_started);
    exchange(oklo_memcached_get(cache, S("j")), "get j\r\n", "VALUE k 0 0\r\n\r\nEND\r\nEND\r\n",
             OKLO_MEMCACHED_NOT_FOUND);
    stop();
}
END_TEST
