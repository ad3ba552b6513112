#include "parsing.h"

#include <stdlib.h>

static void parse(test_example example, test_feeding feeding, size_t splits) {
    test_transcript whole = test_transcribe(example.input, feeding);
    int result = whole.unfinished ? UNFINISHED : whole.error;
    ck_assert_msg(result == example.result, "%d, not %d, for \"%.*s\"", result, example.result,
                  (int)(example.input.size < 500 ? example.input.size : 500), example.input.data);
    if (example.text)
        ck_assert_str_eq(whole.text, example.text);
    for (feeding.vector = OKLO_HTTP_PORTABLE; feeding.vector <= OKLO_HTTP_NEON; feeding.vector++) {
        for (int side = 0; side < 2 && test_has_vector(feeding.vector); side++) {
            feeding.guard_before = side;
            feeding.first = feeding.step = 1;
            test_require_transcript(example.input, feeding, &whole);
            for (feeding.first = feeding.step = 0; feeding.first <= splits; feeding.first++)
                test_require_transcript(example.input, feeding, &whole);
        }
    }
    free(whole.text);
}

void test_parse_briefly(test_example example, test_feeding feeding) {
    parse(example, feeding, 0);
}

void test_parse_every_way(test_example example, test_feeding feeding) {
    parse(example, feeding, example.input.size);
}

oklo_slice test_expand(const char *pattern, char filler, size_t count) {
    static char texts[4][TEST_MAX_INPUT];
    static size_t calls;
    char *text = texts[calls++ % COUNT(texts)];
    size_t size = 0;
    for (; *pattern; pattern++) {
        size_t run = *pattern == '@' ? count : 1;
        require(size + run < TEST_MAX_INPUT);
        memset(text + size, *pattern == '@' ? filler : *pattern, run);
        size += run;
    }
    text[size] = '\0';
    return oklo_slice_make(text, size);
}
