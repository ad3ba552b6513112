#include "../../../support/net/spans.h"

#include <oklo/net/service/trace_json.h>

static void expect_json(const oklo_span_record *span, const char *expected) {
    oklo_buffer buffer = {0};
    oklo_json json = {.loop = loop, .buffer = &buffer};
    oklo_span_write_json(span, &json);
    assert_ok(json.error);
    assert_ok(oklo_buffer_append(loop, &buffer, "", 1));
    ck_assert_str_eq(buffer.data, expected);
    oklo_buffer_free(loop, &buffer);
}

TEST(what_a_span_lacks_is_left_out) {
    oklo_span_record span = {.ids = {0, 0xa, 0xb, 0, OKLO_SAMPLING_YES},
                             .timestamp = 1800000000000001,
                             .duration = 1,
                             .name = {1, "n"}};
    expect_json(&span, "{\"traceId\":\"000000000000000a\",\"id\":\"000000000000000b\","
                       "\"name\":\"n\",\"timestamp\":1800000000000001,\"duration\":1,\"tags\":{}}");
}
END_TEST

TEST(hostile_text_stays_text_everywhere) {
    spans_start(1);
    oklo_span *span = oklo_span_join(
        tracing, &(oklo_trace_ids){1, UINT64_MAX, 3, 0, OKLO_SAMPLING_DEBUG}, "replaced");
    oklo_span_set_name(span, HOSTILE);
    oklo_span_set_peer(span, HOSTILE);
    oklo_span_set_error(span, HOSTILE);
    oklo_span_set_tag(span, "\"<", HOSTILE);
    oklo_span_annotate(span, HOSTILE);
    oklo_span_finish(span);
    spans->ids.span = 4;
    spans->timestamp = 5;
    spans->duration = 6;
    spans->annotations[0].timestamp = 7;
    spans->dropped = 8;
    expect_json(spans, "{\"traceId\":\"0000000000000001ffffffffffffffff\","
                       "\"id\":\"0000000000000004\",\"parentId\":\"0000000000000003\","
                       "\"debug\":true,\"name\":" HOSTILE_JSON ",\"kind\":\"SERVER\","
                       "\"timestamp\":5,\"duration\":6,"
                       "\"localEndpoint\":{\"serviceName\":\"test\"},"
                       "\"remoteEndpoint\":{\"serviceName\":" HOSTILE_JSON "},"
                       "\"annotations\":[{\"timestamp\":7,\"value\":" HOSTILE_JSON "}],"
                       "\"tags\":{\"\\\"\\u003c\":" HOSTILE_JSON ",\"error\":" HOSTILE_JSON ","
                       "\"oklo.dropped\":\"8\"}}");
}
END_TEST
