#include "../../support/http/proxying.h"

static test_pipe_end writer, reader;

static void open_both(void) {
    test_pipe_read(&reader, test_pipe_open(&writer));
    ck_assert_int_eq(writer.readies, 0);
    test_settle();
    ck_assert_int_eq(writer.readies, 1);
}

static void expect_end(const test_pipe_end *end, int error) {
    ck_assert_int_eq(end->ends, 1);
    assert_error(end->error, error);
}

TEST(the_writer_waits_while_the_reader_is_full) {
    size_t live = allocations.live;
    open_both();
    ck_assert(oklo_http_pipe_write(writer.pipe, oklo_slice_of("a")));
    reader.answer = -EAGAIN;
    ck_assert(!oklo_http_pipe_write(writer.pipe, oklo_slice_of("b")));
    test_settle();
    ck_assert_int_eq(writer.readies, 1);
    oklo_http_pipe_resume(reader.pipe);
    test_settle();
    ck_assert_int_eq(writer.readies, 2);
    ck_assert(!oklo_http_pipe_write(writer.pipe, oklo_slice_of("c")));

    oklo_http_field trailers[] = {FIELD("Sum", "3")};
    oklo_http_pipe_end(writer.pipe, 0, &FIELDS(trailers));
    expect_end(&reader, 0);
    ck_assert_str_eq(reader.text, "abc");
    ck_assert_str_eq(reader.trailer, "3");
    ck_assert_uint_eq(allocations.live, live);
}

TEST_EACH(a_write_or_trailer_that_nobody_asked_for_is_not_lost_in_silence, 0, 2) {
    oklo_http_field trailers[] = {FIELD("Sum", "0")};
    oklo_http_pipe *pipe = test_pipe_open(&writer);
    ck_assert(_i || !oklo_http_pipe_write(pipe, oklo_slice_of("a")));
    oklo_http_pipe_end(pipe, 0, _i ? &FIELDS(trailers) : NULL);
    test_pipe_read(&reader, pipe);
    ck_assert_int_eq(reader.ends, 0);
    test_settle();
    expect_end(&reader, -ENOBUFS);
}

TEST(the_readers_error_reaches_both) {
    open_both();
    reader.answer = -EIO;
    ck_assert(!oklo_http_pipe_write(writer.pipe, oklo_slice_of("a")));
    test_settle();
    expect_end(&writer, -EIO);
    expect_end(&reader, -EIO);
}

TEST_EACH(closing_tells_a_writer_that_is_still_there, 0, 2) {
    size_t live = allocations.live;
    open_both();
    oklo_http_pipe_close(reader.pipe);
    ck_assert(!oklo_http_pipe_write(writer.pipe, oklo_slice_of("a")));
    if (!_i)
        oklo_http_pipe_end(writer.pipe, 0, NULL);
    test_settle();
    ck_assert_int_eq(writer.ends, _i);
    assert_error(writer.error, _i ? -EPIPE : 0);
    ck_assert_int_eq(reader.ends, 0);
    ck_assert_uint_eq(allocations.live, live);
}

TEST(teardown_tells_everyone_once) {
    test_pipe_end unread;
    open_both();
    test_pipe_open(&unread);
    test_destroy_loop();
    expect_end(&writer, -ECANCELED);
    expect_end(&reader, -ECANCELED);
    expect_end(&unread, -ECANCELED);
}
