/* Chunked bodies, each read as a request's and as a response's. */
#include "../../support/http/parsing.h"

#include <stdio.h>

#define CHUNKED "Host: h\r\nTransfer-Encoding: chunked\r\n\r\n"

/* The example's input is what follows the head, and its text what follows the '<'. */
static void parse_body(test_example example, const char *method) {
    char input[256];
    char text[256];
    char *body =
        stpcpy(input, method ? "HTTP/1.1 200 OK\r\n" CHUNKED : "PUT / HTTP/1.1\r\n" CHUNKED);
    memcpy(body, example.input.data, example.input.size);
    example.input = oklo_slice_make(input, (size_t)(body - input) + example.input.size);
    if (example.text) {
        snprintf(text, sizeof text, "%s [Host:h] [Transfer-Encoding:chunked] chunked <%s",
                 method ? "200 (OK) 1.1" : "PUT / 1.1 path=/ host=h", example.text);
        example.text = text;
    }
    test_parse_every_way(example, (test_feeding){.method = method});
}

static const test_example alike[] = {
    {BYTES("0\r\n\r\n"), 0, "> done\n"},
    {BYTES("000\r\n\r\n"), 0, "> done\n"},
    {BYTES("1\r\na\r\nA\r\n0123456789\r\n00b\r\n\r\n0\r\n\r\n0123\r\n0\r\n\r\n"), 0,
     "a0123456789\r\n0\r\n\r\n0123> done\n"},
    {BYTES("00000000000000000001\r\na\r\n0\r\n\r\n"), 0, "a> done\n"},
    {BYTES("1;a\r\nx\r\n1 \t; a = b;c=\"d;\\\"\"\r\ny\r\n0;e\r\n\r\n"), 0, "xy> done\n"},
    {BYTES("0\r\nA: b\r\nC:\r\n\r\n"), 0, "> [A:b] [C:] done\n"},
    {BYTES("0\r\nContent-Length: 1\r\n\r\n"), 0, "> [Content-Length:1] done\n"},
    {BYTES("7fffffffffffffff\r\nab"), UNFINISHED, "ab"},
    {BYTES("1\r\na\r\n"), UNFINISHED, "a"},
    {BYTES("0\r\n"), UNFINISHED, ""},
    {BYTES("0\r\nA: b\r\n\r"), UNFINISHED, ""},
    {BYTES("\r\n"), OKLO_ECHUNK, ""},
    {BYTES(" 1\r\n"), OKLO_ECHUNK, ""},
    {BYTES(";a\r\n"), OKLO_ECHUNK, ""},
    {BYTES("-1\r\n"), OKLO_ECHUNK, ""},
    {BYTES("+1\r\n"), OKLO_ECHUNK, ""},
    {BYTES("0x1\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1g\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1 1\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1_0\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1\ra"), OKLO_ECHUNK, ""},
    {BYTES("8000000000000000\r\n"), OKLO_ECHUNK, ""},
    {BYTES("10000000000000001\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1;a\rb\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1;a=\"b\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1;a=\"b\n"), OKLO_ECHUNK, ""},
    {BYTES("1;a=\"b\\\"\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1;a=\"\\\r\n"), OKLO_ECHUNK, ""},
    {BYTES("1\r\nab\r\n"), OKLO_ECHUNK, "a"},
    {BYTES("1\r\na0\r\n"), OKLO_ECHUNK, "a"},
    {BYTES("1\r\na\r0"), OKLO_ECHUNK, "a"},
    {BYTES("1\r\na\r\n\r\n"), OKLO_ECHUNK, "a"},
};

TEST(requests_and_responses_read_these_alike) {
    for (size_t i = 0; i < COUNT(alike); i++) {
        parse_body(alike[i], NULL);
        parse_body(alike[i], "GET");
    }
}

/* The result is a request's, and the text a response's. */
static const test_example lenient[] = {
    {BYTES("1\na\r\n0\r\n\r\n"), OKLO_ECHUNK, "a> done\n"},
    {BYTES("1;a\na\r\n0\r\n\r\n"), OKLO_ECHUNK, "a> done\n"},
    {BYTES("1\r\na\n0\r\n\r\n"), OKLO_ECHUNK, "a> done\n"},
    {BYTES("1  \r\na\r\n0\r\n\r\n"), OKLO_ECHUNK, "a> done\n"},
    {BYTES("1\r\r\na\r\n0\r\n\r\n"), OKLO_ECHUNK, "a> done\n"},
    {BYTES("1\r\na\r\r\n0\r\n\r\n"), OKLO_ECHUNK, "a> done\n"},
    {BYTES("1;a\0\r\na\r\n0\r\n\r\n"), OKLO_ECHUNK, "a> done\n"},
    {BYTES("0\r\nA\r\n\r\n"), OKLO_EFIELD, "> done\n"},
    {BYTES("0\r\n a\r\n\r\n"), OKLO_EFIELD, "> done\n"},
    {BYTES("0\r\nGET / HTTP/1.1\r\n\r\n"), OKLO_EFIELD, "> done\n"},
    {BYTES("0\r\n\n"), OKLO_EFIELD, "> done\n"},
    {BYTES("0\r\nA : b\r\n\r\n"), OKLO_EFIELD, "> [A:b] done\n"},
    {BYTES("0\r\nA: b\r\n c\r\n\r\n"), OKLO_EFIELD, "> [A:b\r\n c] done\n"},
};

TEST(only_responses_may_be_loose) {
    for (size_t i = 0; i < COUNT(lenient); i++) {
        parse_body((test_example){lenient[i].input, lenient[i].result, NULL}, NULL);
        parse_body((test_example){lenient[i].input, 0, lenient[i].text}, "GET");
    }
}

/* Each line is within the limit. */
TEST(extensions_count_together_unless_content_outweighs_them) {
    static const char head[] = "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n";
    static const struct {
        const char *chunks;
        int result;
    } cases[] = {
        {"1;@\r\na\r\n0\r\n\r\n", 0},
        {"1;@\r\na\r\n1;@\r\na\r\n0\r\n\r\n", OKLO_ECHUNK},
        {"1388;@\r\n@\r\n1388;@\r\n@\r\n0\r\n\r\n", 0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        char pattern[256];
        snprintf(pattern, sizeof pattern, "%s%s", head, cases[i].chunks);
        test_parse_briefly((test_example){test_expand(pattern, 'x', 0x1388), cases[i].result, NULL},
                           (test_feeding){0});
    }
}
