/* The input is what a client sends. */
#include "fuzz.h"

/* A request is taken only in the one spelling that every reader agrees on, so its lines can be
 * counted without the parser. */
static void check_lines(oklo_slice input) {
    oklo_http_field fields[TEST_MAX_FIELDS];
    oklo_http_parser parser;
    oklo_http_parser_init(
        &parser, &(oklo_http_parser_options){.fields = fields, .max_fields = TEST_MAX_FIELDS});
    ssize_t used = oklo_http_parse_request(&parser, input.data, input.size);
    if (used <= 0)
        return;
    const char *start = parser.head.method.data;
    const char *end = input.data + used;
    require(memmem(start, (size_t)(end - start), "\r\n\r\n", 4) == end - 4);
    size_t lines = 0;
    for (const char *byte = start + 1; byte < end; byte++) {
        require((byte[-1] == '\r') == (*byte == '\n'));
        lines += *byte == '\n';
    }
    require(lines == parser.head.fields.count + 2);
    bool has_coding = oklo_http_fields_get(parser.head.fields, "Transfer-Encoding").data;
    oklo_slice length_field = oklo_http_fields_get(parser.head.fields, "Content-Length");
    uint64_t length = has_coding ? OKLO_HTTP_UNKNOWN_LENGTH : 0;
    require(!length_field.data || (!has_coding && !oklo_slice_to_number(length_field, &length)));
    require(parser.head.content_length == length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    oklo_slice input = oklo_slice_make((const char *)data, size);
    fuzz_parser(input, NULL);
    check_lines(input);
    return 0;
}
