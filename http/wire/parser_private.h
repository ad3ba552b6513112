/* The parser's three parts: parser_lines.c cuts a head into a first line and fields, parser.c works
 * out what they mean, and parser_body.c follows the framing. */
#ifndef OKLO_HTTP_WIRE_PARSER_PRIVATE_H
#define OKLO_HTTP_WIRE_PARSER_PRIVATE_H

#include "../../reactor/support/compiler_private.h"
#include "../parser.h"

enum { OKLO_WINDOW = 32 }; /* How many bytes are classified at once. */

enum {
    OKLO_CHUNK_START,
    OKLO_CHUNK_SIZE,
    OKLO_CHUNK_BLANKS,
    OKLO_CHUNK_EXTENSION,
    OKLO_CHUNK_QUOTED,
    OKLO_CHUNK_ESCAPED,
    OKLO_CHUNK_SIZE_LF,
    OKLO_CHUNK_DATA,
    OKLO_CHUNK_DATA_CR,
    OKLO_CHUNK_DATA_LF,
    OKLO_CHUNK_TRAILERS
};

/* How bytes are classified. All give the same results; the choice is for tests and benchmarks. */
typedef enum oklo_http_vector {
    OKLO_HTTP_BEST,
    OKLO_HTTP_PORTABLE,
    OKLO_HTTP_SSE2,
    OKLO_HTTP_AVX2,
    OKLO_HTTP_NEON
} oklo_http_vector;

/* Call it after oklo_http_parser_init. Errors: -ENOTSUP if this processor lacks that path. */
int oklo_http_parser_choose_vector(oklo_http_parser *parser, oklo_http_vector vector);

/* These parse up to and including an empty line, and return as the public functions do. */
ssize_t oklo_http_parse_lines_slowly(oklo_http_parser *parser, const char *data, size_t size,
                                     bool trailers);

static inline ssize_t oklo_http_parse_head_lines(oklo_http_parser *parser, const char *data,
                                                 size_t size) {
    if (OKLO_UNLIKELY(parser->progress.resuming || size < OKLO_WINDOW ||
                      size > parser->options.max_head))
        return oklo_http_parse_lines_slowly(parser, data, size, false);
    return parser->parse_lines(parser, data, size, data + size - OKLO_WINDOW);
}

/* Takes back the last bytes of the piece of content that was just parsed. */
static inline void oklo_http_parser_unread(oklo_http_parser *parser, size_t size) {
    parser->remaining += size;
    parser->body_state = OKLO_CHUNK_DATA;
    parser->done = false;
}

/* Another reader might see this response differently, so its connection carries no other. */
static inline void oklo_http_parser_distrust(oklo_http_parser *parser) {
    parser->head.keep_alive = false;
}

static inline int oklo_http_parser_blame(oklo_http_parser *parser, oklo_slice line, int error) {
    parser->bad_line = line;
    return error;
}

/* For another version, or a target that is no path. The line has been cut into its three parts. */
int oklo_http_parse_unusual_request_line(oklo_http_head *head);
int oklo_http_parse_status_line(oklo_http_parser *parser, oklo_slice line);

#endif
