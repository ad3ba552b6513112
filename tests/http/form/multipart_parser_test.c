/* The multipart parser alone. Every body is also split at every byte. */
#include "../../support/http/form_transcript.h"
#include "../../support/text.h"

#define TYPE "multipart/form-data; boundary=edge"
#define DISPOSITION "Content-Disposition: form-data; "
#define PART(name) "--edge\r\n" DISPOSITION "name=" name "\r\n\r\n"
#define END "\r\n--edge--\r\n"
#define TEN "0123456789"
#define SEVENTY TEN TEN TEN TEN TEN TEN TEN

static oklo_multipart_handler limits;

static void expect_split(const char *type, oklo_slice body, size_t first, size_t step,
                         const char *text, int error) {
    form_transcript got = form_transcribe(oklo_slice_of(type), body, &limits, first, step);
    if (got.error != error || (text && strcmp(got.text, text) != 0))
        ck_abort_msg("cut at %zu: %s: %.900s", first, oklo_strerror(got.error), got.text);
    free(got.text);
}

static void expect(const char *type, const char *body, const char *text, int error) {
    for (size_t cut = 1; cut <= strlen(body); cut++)
        expect_split(type, oklo_slice_of(body), cut, SIZE_MAX, text, error);
    expect_split(type, oklo_slice_of(body), 1, 1, text, error);
}

static const struct {
    const char *body, *text;
    int error;
} bodies[] = {
    {PART("a") "1\r\n" PART("b") "2" END, "<a|-|>1;<b|-|>2;", 0},
    {"--edge--\r\n", "", 0},
    {PART("a") "1\r\n--edge--", "<a|-|>1;", 0},
    {PART("a") END, "<a|-|>;", 0},
    {PART("a") PART("b") "--edge--", "<a|-|>;<b|-|>;", 0},
    {PART("a") "\r\n" END, "<a|-|>\r\n;", 0},
    {PART("a") "--edg" END, "<a|-|>--edg;", 0},
    {"x--edge\r\n\r\n" PART("a") "1" END PART("b"), "<a|-|>1;", 0},
    {"--edge \t\r\n" DISPOSITION "name=a\r\ncontent-type:a/b\r\n\r\n1\r\n--edge-- ", "<a|-|a/b>1;",
     0},
    {PART("a") "\r\r\n-\r\n--edg\n--edge\r\n--edgex\r\n--edge-\r\n--edge\r" END,
     "<a|-|>\r\r\n-\r\n--edg\n--edge\r\n--edgex\r\n--edge-\r\n--edge\r;", 0},
    {"", "", OKLO_ETRUNCATED},
    {"--edge\n" DISPOSITION "name=a\n\n1\n--edge--\n", "", OKLO_ETRUNCATED},
    {PART("a") "1\r\n--edge--more", NULL, OKLO_EPART},
    {"--edge x\r\n", "", OKLO_EPART},
    {"--edge \r\r", "", OKLO_EPART},
    {"--edge\r\n\r\n1" END, "", OKLO_EPART},
    {"--edge\r\nContent-Disposition: attachment; name=a\r\n\r\n" END, "", OKLO_EPART},
    {"--edge\r\n" DISPOSITION "filename=a\r\n\r\n" END, "", OKLO_EPART},
    {PART("a; name=b") END, "", OKLO_EPART},
    {PART("\"a") END, "", OKLO_EPART},
    {PART("\"a\"b") END, "", OKLO_EPART},
    {PART("a\r\nno colon") END, "", OKLO_EFIELD},
    {PART("\"a\001\"") END, "<a%01|-|>;", 0},
    {PART("\"a\rb\"") END, "", OKLO_EFIELD},
    {PART("a\r\nContent-Transfer-Encoding: BASE64") END, "", OKLO_ECODING},
    {PART("a\r\nContent-Transfer-Encoding: binary") END, "<a|-|>;", 0},
    {PART("\"a/%22b\\\"; filename=\"c\"") END, "<a/\"b\\|c|>;", 0},
};

TEST_EACH(a_body_gives_its_parts_or_its_error, 0, COUNT(bodies)) {
    expect(TYPE, bodies[_i].body, bodies[_i].text, bodies[_i].error);
}

TEST(a_body_that_ends_early_is_an_error_and_its_part_does_not_end) {
    const char body[] = PART("a") "content\r\n--edge--";
    for (size_t size = 0; size < strlen(body); size++) {
        form_transcript got = form_transcribe(S(TYPE), oklo_slice_make(body, size), &limits, 1, 1);
        assert_error(got.error, OKLO_ETRUNCATED);
        assert_lacks(got.text, ";");
        free(got.text);
    }
}

static const char *const filenames[][2] = {
    {"filename=a.txt", "a.txt"},
    {"FILENAME = \"a; name=b\" ;", "a; name=b"},
    {"filename=\"\"", ""},
    {"filename=\"../../etc/passwd\"", "passwd"},
    {"filename=\"C:\\Users\\me\\a.txt\"", "a.txt"},
    {"filename=\"C:\\\\me\\\\a.txt\"", "a.txt"},
    {"filename=\".\"", "_"},
    {"filename=\"a/..\"", "_"},
    {"filename=\"a/\"", "_"},
    {"filename=\"a\\\"", "_"},
    {"filename=\"...\"", "..."},
    {"filename=\"\033[2J\177\"", "%1B[2J%7F"},
    {"filename=\"%22a%22 100%.%2F%0A\"", "\"a\" 100%.%2F%0A"},
    {"filename=\"\\\"a\\\"; b\\\"\"", "\"a\"; b\""},
    {"filename=\"\xc3\xa9\t\xff\xc0\xaf\"", "\xc3\xa9%09%FF%C0%AF"},
    {"filename*=UTF-8'en'%E2%82%AC%20%; filename=e", "\xe2\x82\xac %"},
    {"filename*=utf-8''a%2f%2e%2e", "_"},
    {"filename*=utf-8''a%5cb%00%0a%e2%80%ae", "b%00%0A%E2%80%AE"},
    {"filename=e; filename*=iso-8859-1''%e9", "e"},
    {"filename*=iso-8859-1''%e9", "%E9"},
};

TEST_EACH(a_filename_stays_text, 0, COUNT(filenames)) {
    expect(TYPE, test_format(PART("f; %s") END, filenames[_i][0]),
           test_format("<f|%s|>;", filenames[_i][1]), 0);
}

TEST(the_longest_name_fits_when_every_byte_is_escaped) {
    char name[OKLO_MAX_PART_NAME + 2] = "";
    char body[3 * OKLO_MAX_PART_NAME];
    for (int extra = 0; extra < 2; extra++) {
        memset(name, 0xff, OKLO_MAX_PART_NAME + (size_t)extra);
        snprintf(body, sizeof body, PART("%s; filename=%s") END, name, name);
        form_transcript got = form_transcribe(S(TYPE), oklo_slice_of(body), &limits, 1, 1);
        assert_error(got.error, extra ? OKLO_EHEAD_TOO_LARGE : 0);
        ck_assert_uint_eq(test_count_in(got.text, "%FF"), extra ? 0 : 2 * OKLO_MAX_PART_NAME);
        free(got.text);
    }
}

TEST(the_boundary_comes_from_the_content_type) {
    expect("Multipart/Form-Data;charset=utf-8; Boundary=\"a; b\"", "--a; b--", "", 0);
    expect("multipart/form-data; boundary=" SEVENTY, "--" SEVENTY "--", "", 0);
    const char *const bad[] = {"",
                               "text/plain; boundary=a",
                               "multipart/form-data",
                               "multipart/form-data; boundary=",
                               "multipart/form-data; xboundary=a",
                               (TYPE "; boundary=b"),
                               ("multipart/form-data; boundary=x" SEVENTY)};
    for (size_t i = 0; i < COUNT(bad); i++)
        expect(bad[i], "--a--", "", OKLO_EBOUNDARY);
}

TEST(each_limit_is_exact) {
    limits = (oklo_multipart_handler){
        .max_parts = 2, .max_head = strlen(DISPOSITION "name=a\r\n\r\n"), .max_preamble = 5};
    expect(TYPE, "123\r\n" PART("a") PART("b") END, "<a|-|>;<b|-|>;", 0);
    expect(TYPE, PART("a") PART("b") PART("c") END, "<a|-|>;<b|-|>;", OKLO_ETOO_MANY_PARTS);
    expect(TYPE, PART("ab") END, "", OKLO_EHEAD_TOO_LARGE);
    expect(TYPE, PART("abcd\001") END, "", OKLO_EHEAD_TOO_LARGE);
    expect(TYPE, "123456\r\n" PART("a") END, "", OKLO_EPREAMBLE);
    expect(TYPE, PART("a") END "1234", "<a|-|>;", OKLO_EPREAMBLE);
    expect(TYPE, "--edge        \r\n", "", OKLO_EPREAMBLE);
    limits = (oklo_multipart_handler){0};
}

TEST(a_delimiter_is_found_at_every_place_in_a_block) {
    static const char *const fillers[] = {"x", "\r\n--", "\r\n--exge"};
    char content[700];
    char body[1500];
    char text[1500];
    for (size_t kind = 0; kind < COUNT(fillers); kind++) {
        for (size_t i = 0; i < sizeof content; i++)
            content[i] = fillers[kind][i % strlen(fillers[kind])];
        for (int size = 0; size < 700; size++) {
            snprintf(body, sizeof body, PART("a") "%.*s\r\n" PART("b") "%.600s" END, size, content,
                     content);
            snprintf(text, sizeof text, "<a|-|>%.*s;<b|-|>%.600s;", size, content, content);
            expect_split(TYPE, oklo_slice_of(body), SIZE_MAX, 1, text, 0);
            expect_split(TYPE, oklo_slice_of(body), 331, 331, text, 0);
        }
    }
}

/* A quadratic search would not finish within the test's time limit. */
TEST(megabytes_of_near_boundaries_are_content) {
    static const char near[] = "\r\n--edge-\r\n--edgex\r\n--edg";
    enum { SIZE = 100000 * (sizeof near - 1) };
    char *body = malloc(SIZE + 100);
    char *out = stpcpy(body, PART("a"));
    for (size_t i = 0; i < SIZE; i++)
        *out++ = near[i % strlen(near)];
    memcpy(out, END, sizeof END);
    form_transcript got = form_transcribe(S(TYPE), oklo_slice_of(body), &limits, SIZE_MAX, 1);
    assert_ok(got.error);
    ck_assert_uint_eq(got.size, SIZE + strlen("<a|-|>;"));
    ck_assert(memcmp(got.text + strlen("<a|-|>"), out - SIZE, SIZE) == 0);
    free(got.text);
    free(body);
}
