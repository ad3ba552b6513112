/* The multipart parser. It does no I/O, allocates nothing, and needs no input twice. Any way of
 * splitting the input gives the same parts and the same error. */
#ifndef OKLO_HTTP_FORM_MULTIPART_PRIVATE_H
#define OKLO_HTTP_FORM_MULTIPART_PRIVATE_H

#include "../multipart.h"

enum { OKLO_MAX_BOUNDARY = 70, OKLO_MAX_PART_FIELDS = 16, OKLO_MAX_PART_NAME = 1024 };

typedef enum oklo_multipart_event {
    OKLO_PART_NOTHING,
    OKLO_PART_BEGIN,
    OKLO_PART_DATA,
    OKLO_PART_END
} oklo_multipart_event;

typedef struct oklo_multipart_head {
    oklo_multipart_part part;
    char name[3 * OKLO_MAX_PART_NAME + 1], filename[3 * OKLO_MAX_PART_NAME + 1]; /* For %XX. */
} oklo_multipart_head;

typedef struct oklo_multipart_parser {
    oklo_multipart_head head;
    enum {
        OKLO_IN_CONTENT,
        OKLO_IN_PADDING,
        OKLO_IN_LINE_END,
        OKLO_IN_HEAD,
        OKLO_AT_END,
        OKLO_IN_EPILOGUE
    } state;
    size_t parts, max_parts;
    size_t preamble_left;

    /* CRLF, two dashes and the boundary, and then room for the byte that was seen after them. */
    char delimiter[OKLO_MAX_BOUNDARY + 5];
    size_t delimiter_size;
    size_t matched; /* How much of it the input so far ends in, which is all that is held back. */
    size_t implied; /* How much of that is no content: the CRLF that a body or part begins after. */

    oklo_http_parser lines;
    oklo_http_field fields[OKLO_MAX_PART_FIELDS];
    size_t text_size;
    char text[]; /* The part's head. */
} oklo_multipart_parser;

/* multipart_parser.c. A parser needs that many bytes. Errors: OKLO_EBOUNDARY. */
size_t oklo_multipart_parser_size(const oklo_multipart_handler *limits);
int oklo_multipart_parser_init(oklo_multipart_parser *parser, const oklo_multipart_handler *limits,
                               oklo_slice content_type);

/* Takes a step through *input, which must not be empty, and returns an event or an error. Every
 * event needs a byte of input, so none is owed when that runs out. */
int oklo_multipart_parse(oklo_multipart_parser *parser, oklo_slice *input, oklo_slice *piece);

/* The form's outcome, if the body ends here. */
static inline int oklo_multipart_outcome(const oklo_multipart_parser *parser) {
    return parser->state >= OKLO_AT_END ? 0 : OKLO_ETRUNCATED;
}

/* multipart_head.c. The boundary is empty if there is no good one. */
oklo_slice oklo_multipart_boundary(oklo_slice content_type);
int oklo_multipart_read_head(oklo_multipart_head *head, oklo_http_fields fields);

#endif
