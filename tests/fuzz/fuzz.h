/* What the libFuzzer targets share. A target is NAME_fuzz.c; its first inputs are the lines of
 * NAME.seeds, written with printf's escapes. */
#ifndef OKLO_TESTS_FUZZ_FUZZ_H
#define OKLO_TESTS_FUZZ_FUZZ_H

#include "../support/http/transcript.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A seed that depends on every byte, so that an input needs no settings in front of it, and a
 * finding is the plain message. */
uint64_t fuzz_seed(oklo_slice input);

/* Requires one result from the parser, whole or split and on every vector path, first under the
 * default limits and then under tight ones. `method` is as in test_feeding. */
void fuzz_parser(oklo_slice input, const char *method);

#endif
