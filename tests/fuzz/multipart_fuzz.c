/* The input is a Content-Type, a newline and a multipart body. */
#include "../support/http/form_transcript.h"
#include "fuzz.h"

static void check(oklo_slice type, oklo_slice body, const oklo_multipart_handler *limits,
                  uint64_t seed) {
    form_transcript whole = form_transcribe(type, body, limits, SIZE_MAX, 1);
    const size_t steps[] = {1, 1 + seed % 7, 1 + seed % 400};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        form_transcript split = form_transcribe(type, body, limits, steps[i], steps[i]);
        require(split.error == whole.error);
        require(oklo_slice_equals(oklo_slice_make(split.text, split.size),
                                  oklo_slice_make(whole.text, whole.size)));
        free(split.text);
    }
    free(whole.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    oklo_slice body = oklo_slice_make((const char *)data, size);
    uint64_t seed = fuzz_seed(body);
    oklo_slice type = oklo_slice_cut(&body, '\n');
    check(type, body, &(oklo_multipart_handler){0}, seed);
    check(type, body,
          &(oklo_multipart_handler){.max_parts = 2, .max_head = 1 + seed % 97, .max_preamble = 5},
          seed);
    return 0;
}
