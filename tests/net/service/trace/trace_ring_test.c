#include "../../../support/net/spans.h"

#include <oklo/net/service/trace_ring.h>
#include <pthread.h>

static oklo_trace_ring *ring;

/* The first letter of each span's name. */
static const char *read_ring(void) {
    static const char key[] = "\"name\":\"";
    static char letters[300];
    oklo_buffer buffer = {0};
    oklo_json json = {.loop = loop, .buffer = &buffer};
    oklo_trace_ring_write_json(&json, ring);
    char *end = letters;
    if (!json.error && !oklo_buffer_append(loop, &buffer, "", 1)) {
        ck_assert(buffer.data[0] == '[' && buffer.data[buffer.size - 2] == ']');
        for (const char *name = buffer.data; (name = strstr(name, key)); name++)
            *end++ = name[strlen(key)];
    }
    *end = '\0';
    oklo_buffer_free(loop, &buffer);
    return letters;
}

static int create(size_t capacity) {
    int error = oklo_trace_ring_create(&ring, loop, capacity);
    return error ? error : spans_try_start(1, oklo_trace_ring_tracer(ring));
}

TEST(it_keeps_the_latest_in_order) {
    assert_ok(create(3));
    ck_assert_str_eq(read_ring(), "");
    spans_make(1, "a");
    spans_make(1, "b");
    ck_assert_str_eq(read_ring(), "ab");
    spans_make(2, "c");
    ck_assert_str_eq(read_ring(), "bcc");
}
END_TEST

TEST(its_memory_is_fixed) {
    assert_error(create(SIZE_MAX), -ENOMEM);
    assert_ok(create(0));
    spans_make(1, "a");
    size_t bytes = allocations.live_bytes;
    spans_make(1000, "b");
    ck_assert_uint_eq(allocations.live_bytes, bytes);
    ck_assert_uint_eq(strlen(read_ring()), 256);
}
END_TEST

static void *record_on_own_loop(void *name) {
    oklo_loop *own;
    oklo_tracing *own_tracing;
    oklo_tracing_options options = {.sample_rate = 1, .tracers = {oklo_trace_ring_tracer(ring)}};
    if (oklo_loop_create(&own, NULL) || oklo_tracing_create(&own_tracing, own, &options))
        return NULL;
    for (int i = 0; i < 2000; i++)
        oklo_span_finish(oklo_span_start(own_tracing, NULL, OKLO_SPAN_LOCAL, name));
    oklo_loop_destroy(own);
    return name;
}

TEST(several_loops_record_while_another_reads) {
    assert_ok(create(8));
    pthread_t threads[2];
    ck_assert_int_eq(pthread_create(&threads[0], NULL, record_on_own_loop, "a"), 0);
    ck_assert_int_eq(pthread_create(&threads[1], NULL, record_on_own_loop, "b"), 0);
    for (int i = 0; i < 200; i++) {
        const char *letters = read_ring();
        ck_assert(strlen(letters) <= 8 && strspn(letters, "ab") == strlen(letters));
    }
    for (size_t i = 0; i < COUNT(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        ck_assert_ptr_nonnull(result);
    }
    ck_assert_uint_eq(strlen(read_ring()), 8);
}
END_TEST

static void use_without_memory(void) {
    int error = create(2);
    assert_error(error, allocations.failed ? -ENOMEM : 0);
    if (error)
        return;
    spans_make(1, "a");
    const char *letters = read_ring();
    ck_assert_str_eq(letters, allocations.failed ? "" : "a");
}

TEST(each_allocation_may_fail) {
    test_fail_each_allocation(use_without_memory);
}
END_TEST
