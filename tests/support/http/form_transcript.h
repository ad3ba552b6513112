/* Runs the multipart parser and writes down what it yields, for tests and the fuzzer. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_FORM_TRANSCRIPT_H
#define OKLO_TESTS_SUPPORT_HTTP_FORM_TRANSCRIPT_H

#include <oklo/http/form/multipart_private.h>
#include <oklo/net/text.h>
#include <stdio.h>
#include <stdlib.h>

/* Each part is "<name|filename|type>content;", with "-" for no filename. The caller frees it. */
typedef struct form_transcript {
    char *text;
    size_t size;
    int error;
} form_transcript;

static inline bool form_filename_is_safe(const char *name) {
    for (const char *next = name; *next; next++)
        if ((unsigned char)*next < ' ' || strchr("/\\\x7f", *next))
            return false;
    return oklo_text_is_utf8(oklo_slice_of(name)) && strcmp(name, ".") != 0 &&
           strcmp(name, "..") != 0;
}

static inline int form_feed(oklo_multipart_parser *parser, oklo_slice input, FILE *out) {
    const oklo_multipart_part *part = &parser->head.part;
    while (input.size) {
        oklo_slice piece;
        int event = oklo_multipart_parse(parser, &input, &piece);
        if (event < 0)
            return event;
        if (event == OKLO_PART_BEGIN && part->filename && !form_filename_is_safe(part->filename))
            abort();
        if (event == OKLO_PART_BEGIN)
            fprintf(out, "<%s|%s|%.*s>", part->name, part->filename ? part->filename : "-",
                    (int)part->content_type.size,
                    part->content_type.size ? part->content_type.data : "");
        else if (event == OKLO_PART_DATA && !fwrite(piece.data, piece.size, 1, out))
            abort();
        else if (event == OKLO_PART_END)
            fputc(';', out);
    }
    return 0;
}

/* Feeds `first` bytes and then `step` at a time, each piece from a block of just its size. */
static inline form_transcript form_transcribe(oklo_slice type, oklo_slice body,
                                              const oklo_multipart_handler *limits, size_t first,
                                              size_t step) {
    form_transcript result;
    FILE *out = open_memstream(&result.text, &result.size);
    oklo_multipart_parser *parser = malloc(oklo_multipart_parser_size(limits));
    result.error = oklo_multipart_parser_init(parser, limits, type);
    for (size_t at = 0, size = first; at < body.size && !result.error; at += size, size = step) {
        size = size < body.size - at ? size : body.size - at;
        char *copy = memcpy(malloc(size), body.data + at, size);
        result.error = form_feed(parser, oklo_slice_make(copy, size), out);
        free(copy);
    }
    result.error = result.error ? result.error : oklo_multipart_outcome(parser);
    free(parser);
    fclose(out);
    return result;
}

#endif
