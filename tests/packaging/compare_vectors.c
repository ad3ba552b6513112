/* Compares this processor's vector paths in the parser with the portable one, without Check, so
 * that it can be cross-compiled. Each byte value is put at each place in some heads, which end
 * against a page that cannot be read. Masking and the UTF-8 check are compared too. */
#include "../support/net/vector_checks.h"

#include <oklo/http/wire/parser_private.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_FIELDS = 16 };

static const char *const heads[] = {
    "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
    ("POST /a/path/that/is/longer/than/one/window?and=a&query=%20too HTTP/1.1\r\n"
     "Host: localhost:8080\r\nA-Field-Name-That-Is-Longer-Than-One-Window: v\r\nEmpty:\r\n"
     "Accept: \ttext/html,application/xhtml+xml,application/xml;q=0.9,caf\xc3\xa9/*;q=0.8 \r\n"
     "Content-Length: 12\r\n\r\n"),
    ("HTTP/1.1 200 A reason that is longer than one window\r\nFolded: one\r\n two\nBare : lf\n"
     "Transfer-Encoding: chunked\r\n\r\n"),
};

typedef struct outcome {
    ssize_t result;
    oklo_http_parser parser;
    oklo_http_field fields[MAX_FIELDS];
} outcome;

static int begin(outcome *out, oklo_http_vector vector) {
    oklo_http_parser_options options = {.fields = out->fields, .max_fields = MAX_FIELDS};
    oklo_http_parser_init(&out->parser, &options);
    return oklo_http_parser_choose_vector(&out->parser, vector);
}

/* Offers the first `split` bytes, and then all of them. */
static void parse(outcome *out, bool is_response, oklo_slice input, size_t split) {
    const size_t sizes[] = {split, input.size};
    out->result = 0;
    for (int i = 0; i < 2 && !out->result; i++)
        out->result = is_response ? oklo_http_parse_response(&out->parser, input.data, sizes[i],
                                                             oklo_slice_of("GET"))
                                  : oklo_http_parse_request(&out->parser, input.data, sizes[i]);
}

static bool same_heads(const oklo_http_head *a, const oklo_http_head *b, bool is_response) {
    bool same = a->framing == b->framing && a->content_length == b->content_length &&
                a->keep_alive == b->keep_alive && a->fields.count == b->fields.count;
    for (size_t i = 0; same && i < a->fields.count; i++)
        same = oklo_slice_equals(a->fields.items[i].name, b->fields.items[i].name) &&
               oklo_slice_equals(a->fields.items[i].value, b->fields.items[i].value);
    if (is_response)
        return same && a->status == b->status && oklo_slice_equals(a->reason, b->reason);
    return same && oklo_slice_equals(a->method, b->method) && oklo_slice_equals(a->path, b->path) &&
           oklo_slice_equals(a->query, b->query) && oklo_slice_equals(a->host, b->host);
}

static bool agrees(oklo_http_vector vector, const char *head, char *guard) {
    size_t size = strlen(head);
    char *copy = guard - size;
    bool is_response = head[0] == 'H';
    for (size_t place = 0; place < size; place++) {
        for (int byte = 0; byte < 256; byte++) {
            memcpy(copy, head, size);
            copy[place] = (char)byte;
            outcome expected, actual;
            begin(&expected, OKLO_HTTP_PORTABLE);
            begin(&actual, vector);
            parse(&expected, is_response, oklo_slice_make(copy, size), size);
            parse(&actual, is_response, oklo_slice_make(copy, size), (place + (size_t)byte) % size);
            bool unchanged = copy[place] == head[place];
            if (actual.result == expected.result &&
                (!unchanged || actual.result == (ssize_t)size) &&
                (actual.result <= 0 ||
                 same_heads(&actual.parser.head, &expected.parser.head, is_response)))
                continue;
            printf("path %d gives %zd, and the portable one %zd, with byte %d at %zu of\n%s\n",
                   (int)vector, actual.result, expected.result, byte, place, head);
            return false;
        }
    }
    return true;
}

int main(void) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) < 0) {
        perror("guard page");
        return 1;
    }
    int passed = 0, failed = 0;
    for (oklo_http_vector vector = OKLO_HTTP_SSE2; vector <= OKLO_HTTP_NEON; vector++) {
        outcome probe;
        if (begin(&probe, vector))
            continue;
        for (size_t i = 0; i < sizeof heads / sizeof *heads; i++)
            ++*(agrees(vector, heads[i], pages + page) ? &passed : &failed);
    }
    bool has_vector_parser = passed || failed;
    for (int is_in_place = 0; is_in_place < 2; is_in_place++)
        ++*(test_masking_agrees(is_in_place) ? &passed : &failed);
    for (int i = 0; i < TEST_UTF8_SAMPLES; i++)
        ++*(test_utf8_sample_agrees(i) ? &passed : &failed);
    for (int i = 0; i < TEST_UTF8_SETTINGS; i++)
        ++*(test_utf8_pairs_agree(i) ? &passed : &failed);
    printf("%d passed, %d failed\n", passed, failed);
    return failed || !has_vector_parser;
}
