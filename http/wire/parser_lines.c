/* Cuts a head into its first line and its fields.
 *
 * Every line ends in a control byte and may have no other. So the input is classified 64 bytes at a
 * time into a mask of its control bytes, and the lines are found by walking the mask's bits.
 *
 * This is written once, and compiled again for each way of classifying. */
#include "parser_private.h"

#include "../../net/text/text_private.h"
#include "classify_private.h"

/* ---- Scanning ---- */

typedef struct scanner {
    oklo_find_controls *find_controls;
    oklo_find_others *find_others; /* NULL: a byte at a time. */
    const char *start, *end;
    /* A window that would pass the input's end is taken from here, and its mask shifted. */
    const char *last_start, *last_window;
    uint32_t last_controls;
    const char *block; /* Where the classified bytes start... */
    uint64_t controls; /* ...and which of their control bytes are still to come. */
} scanner;

/* Classifies the 64 bytes at scan->block, or what is left of them. */
static OKLO_INLINE uint64_t classify(const scanner *scan) {
    const char *block = scan->block;
    if (OKLO_LIKELY(scan->last_start - block > OKLO_WINDOW))
        return scan->find_controls(block) | (uint64_t)scan->find_controls(block + OKLO_WINDOW)
                                                << 32;
    if (block < scan->last_start)
        return scan->find_controls(block) | (uint64_t)scan->last_controls
                                                << (scan->last_start - block);
    return scan->last_controls >> (block - scan->last_start);
}

/* Moves on to the next block that has a control byte, unless the input ends first. */
static OKLO_INLINE bool refill(scanner *scan, const char *line) {
    do {
        if (OKLO_UNLIKELY(scan->end - scan->block <= 64))
            return false;
        scan->block += 64;
        scan->controls = classify(scan);
        if (OKLO_UNLIKELY(line > scan->block)) /* It begins with the LF of the line before. */
            scan->controls &= scan->controls - 1;
    } while (!scan->controls);
    return true;
}

typedef enum line_state { LINE_WHOLE, LINE_PARTIAL, LINE_BROKEN } line_state;

/* Sets *end to the line's first control byte other than tab, or to the input's end. If the line is
 * whole, sets *next to the start of the one after it. Responses may end theirs with a bare LF,
 * and may go on after a break: another call finds the next one. */
static OKLO_INLINE line_state find_line(scanner *scan, const oklo_http_parser *parser,
                                        const char *line, const char **end, const char **next) {
    while (OKLO_LIKELY(scan->controls) || refill(scan, line)) {
        *end = scan->block + __builtin_ctzll(scan->controls);
        scan->controls &= scan->controls - 1;
        if (OKLO_LIKELY(memcmp(*end, "\r\n", 2) == 0)) {
            scan->controls &= scan->controls - 1;
            *next = *end + 2;
            return LINE_WHOLE;
        }
        *next = *end + 1;
        if (**end != '\t')
            return **end == '\n' && parser->is_response ? LINE_WHOLE : LINE_BROKEN;
    }
    *next = scan->end;
    *end = scan->end - (line < scan->end && oklo_http_is_control(scan->end[-1]));
    if (*end == scan->end || **end == '\r')
        return LINE_PARTIAL;
    if (!parser->is_response)
        return LINE_BROKEN;
    return **end == '\n' ? LINE_WHOLE : LINE_PARTIAL;
}

/* The first byte of a whole line, from `next` on, that is not in the set. */
static OKLO_INLINE const char *skip(const scanner *scan, const char *next,
                                    const oklo_byte_set *set) {
    if (!scan->find_others)
        return oklo_byte_set_skip(set, next);
    for (; OKLO_LIKELY(next < scan->last_start); next += OKLO_WINDOW) {
        uint32_t others = scan->find_others(next, set);
        if (OKLO_LIKELY(others))
            return next + (unsigned)__builtin_ctz(others);
    }
    return next +
           __builtin_ctzll(scan->find_others(scan->last_window, set) >> (next - scan->last_start));
}

/* Notes how far the input is known to be good, so that the next call need not go over it again. */
static ssize_t wait_for_more(oklo_http_parser *parser, const char *start, const char *end,
                             oklo_slice line) {
    parser->progress.line_start = (size_t)(line.data - start);
    parser->progress.scanned = parser->progress.line_start + line.size;
    parser->progress.resuming = true;
    return oklo_slice_between(start, end).size < parser->options.max_head ? 0
                                                                          : OKLO_EHEAD_TOO_LARGE;
}

/* ---- The first line ---- */

/* Clients such as curl leave bytes beyond ASCII unescaped, and the sets cannot hold those. Returns
 * where the path ends in the rest of a target, or NULL if that has any other stray byte. */
static OKLO_NOINLINE const char *find_path_end(oklo_slice rest) {
    for (size_t i = 0; i < rest.size; i++)
        if (oklo_is_ascii(rest.data[i]) && !oklo_byte_set_has(&oklo_http_query_bytes, rest.data[i]))
            return NULL;
    oklo_slice path = oklo_slice_cut(&rest, '?');
    return path.data + path.size;
}

static OKLO_INLINE int parse_request_line(oklo_http_head *head, const scanner *scan,
                                          const char *line, const char *end) {
    if (oklo_slice_between(line, end).size < strlen("M / HTTP/1.1"))
        return OKLO_EREQUEST_LINE;
    const char *target_end = end - strlen(" HTTP/1.1");
    const char *space =
        memcmp(line, "GET ", 4) == 0 ? line + 3 : skip(scan, line, &oklo_http_token_bytes);
    const char *target = space + 1;
    if (space == line || *space != ' ' || target >= target_end || *target_end != ' ')
        return OKLO_EREQUEST_LINE;
    const char *path_end = skip(scan, target, &oklo_http_path_bytes);
    head->query = (oklo_slice){0};
    if (path_end != target_end) {
        if (*path_end != '?' || skip(scan, path_end, &oklo_http_query_bytes) != target_end)
            path_end = find_path_end(oklo_slice_between(path_end, target_end));
        if (!path_end)
            return OKLO_EREQUEST_LINE;
        if (path_end != target_end)
            head->query = oklo_slice_between(path_end + 1, target_end);
    }
    head->method = oklo_slice_between(line, space);
    head->target = oklo_slice_between(target, target_end);
    head->path = oklo_slice_between(target, path_end);
    head->host = (oklo_slice){0};
    head->minor_version = 1;
    bool is_usual = *target == '/' && !oklo_slice_is(head->method, "CONNECT") &&
                    memcmp(target_end + 1, "HTTP/1.1", 8) == 0;
    return OKLO_LIKELY(is_usual) ? 0 : oklo_http_parse_unusual_request_line(head);
}

/* Returns 1 with *line at the first field, 0 for more input, or an error. */
static OKLO_INLINE ssize_t parse_first_line(oklo_http_parser *parser, scanner *scan,
                                            const char **line) {
    for (const char *end, *start = *line;; start = *line) {
        line_state state = find_line(scan, parser, start, &end, line);
        if (OKLO_UNLIKELY(oklo_slice_between(start, end).size > parser->options.max_line))
            return OKLO_ELINE_TOO_LONG;
        if (OKLO_UNLIKELY(state == LINE_PARTIAL))
            return wait_for_more(parser, scan->start, scan->end, oklo_slice_between(start, end));
        if (OKLO_UNLIKELY(state == LINE_BROKEN)) {
            if (!parser->is_response)
                return OKLO_EREQUEST_LINE;
            /* Another protocol may never end a line, so only a reason may hold a control byte. */
            if (oklo_slice_between(start, end).size < strlen("HTTP/2 200"))
                return oklo_http_parser_blame(parser, oklo_slice_between(start, end + 1),
                                              OKLO_ESTATUS_LINE);
            *line = start;
        } else if (OKLO_LIKELY(end > start)) { /* Empty lines may come first. */
            int error = parser->is_response
                            ? oklo_http_parse_status_line(parser, oklo_slice_between(start, end))
                            : parse_request_line(&parser->head, scan, start, end);
            return error ? error : 1;
        }
    }
}

/* ---- Fields ---- */

static int skip_line(oklo_http_parser *parser, size_t field_count) {
    parser->progress.closed_fields = field_count;
    oklo_http_parser_distrust(parser);
    return 0;
}

/* A response's line that continues the field before it, has blanks before its colon, or is no
 * field. Returns how many fields that adds, or an error. */
static OKLO_NOINLINE int parse_irregular_field(oklo_http_parser *parser, oklo_http_field *field,
                                               size_t count, oklo_slice line) {
    if (!parser->is_response)
        return OKLO_EFIELD;
    if (line.data[0] == '\r') /* Some readers end the head here. */
        return oklo_http_parser_blame(parser, line, OKLO_EFIELD);
    if (oklo_is_blank(line.data[0])) {
        if (count == parser->progress.closed_fields)
            return skip_line(parser, count);
        oklo_slice more = oklo_slice_trim(line);
        oklo_slice *value = &field[-1].value;
        /* After a pause the earlier slices are stale; the last pass will set them. */
        if (more.size && !parser->progress.resuming) {
            value->data = value->size ? value->data : more.data;
            value->size = (size_t)(more.data + more.size - value->data);
            parser->head.folded = true;
        }
        return 0;
    }
    oklo_slice value = line;
    oklo_slice name = oklo_slice_cut(&value, ':');
    if (name.size == line.size || !oklo_http_is_token(oklo_slice_trim(name)))
        return skip_line(parser, count);
    if (field == parser->options.fields + parser->options.max_fields)
        return OKLO_EHEAD_TOO_LARGE;
    *field = (oklo_http_field){oklo_slice_trim(name), oklo_slice_trim(value)};
    return 1;
}

static OKLO_INLINE oklo_slice value_after(const char *colon, const char *end) {
    /* Nearly always there is one space, and no other blank at either end. */
    if (OKLO_LIKELY(colon[1] == ' ' && (unsigned char)colon[2] > ' ' &&
                    (unsigned char)end[-1] > ' '))
        return oklo_slice_between(colon + 2, end);
    const char *start = colon + 1;
    while (oklo_is_blank(*start))
        start++;
    while (end > start && oklo_is_blank(end[-1]))
        end--;
    return oklo_slice_between(start, end);
}

static OKLO_INLINE ssize_t parse_fields(oklo_http_parser *parser, scanner *scan, const char *line,
                                        oklo_http_fields *fields) {
    oklo_http_field *field = (oklo_http_field *)fields->items + parser->progress.field_count;
    const oklo_http_field *limit = parser->options.fields + parser->options.max_fields;
    for (const char *end, *next;; line = next) {
        line_state state = find_line(scan, parser, line, &end, &next);
        if (OKLO_UNLIKELY(state == LINE_BROKEN)) {
            if (!parser->is_response)
                return OKLO_EFIELD;
            oklo_http_parser_distrust(parser);
            parser->head.folded = true;
            next = line;
            continue;
        }
        if (OKLO_UNLIKELY(state == LINE_PARTIAL)) {
            parser->progress.field_count = (size_t)(field - fields->items);
            parser->progress.in_fields = true;
            return wait_for_more(parser, scan->start, scan->end, oklo_slice_between(line, end));
        }
        if (end == line) {
            fields->count = (size_t)(field - fields->items);
            return next - scan->start;
        }
        const char *colon = skip(scan, line, &oklo_http_token_bytes);
        if (OKLO_LIKELY(*colon == ':' && colon != line && field != limit)) {
            field->name = oklo_slice_between(line, colon);
            field->value = value_after(colon, end);
            field++;
            continue;
        }
        int added = *colon == ':' && colon != line
                        ? OKLO_EHEAD_TOO_LARGE
                        : parse_irregular_field(parser, field, (size_t)(field - fields->items),
                                                oklo_slice_between(line, end));
        if (added < 0)
            return added;
        field += added;
    }
}

/* ---- A head ---- */

static OKLO_INLINE ssize_t parse_lines(oklo_http_parser *parser, const char *data, size_t size,
                                       const char *last_window, oklo_find_controls *find_controls,
                                       oklo_find_others *find_others) {
    scanner scan = {find_controls, find_others, data, data + size, .last_window = last_window};
    scan.last_start = size < OKLO_WINDOW ? data : last_window;
    scan.block = data + parser->progress.scanned;
    /* The very last byte is left out, so that the byte after a control byte can always be read. */
    scan.last_controls = find_controls(last_window) & ~(1U << (OKLO_MIN(size, OKLO_WINDOW) - 1));
    scan.controls = classify(&scan);
    const char *line = data + parser->progress.line_start;
    if (!parser->progress.in_fields) {
        ssize_t result = parse_first_line(parser, &scan, &line);
        if (result <= 0)
            return result;
    }
    return parse_fields(parser, &scan, line,
                        parser->progress.in_trailers ? &parser->trailers : &parser->head.fields);
}

typedef ssize_t line_parser(oklo_http_parser *parser, const char *data, size_t size,
                            const char *last_window);

/* The two that look sets up a byte at a time share one copy of the code. */
static OKLO_NOINLINE ssize_t parse_lines_plainly(oklo_http_parser *parser, const char *data,
                                                 size_t size, const char *last_window,
                                                 oklo_find_controls *find_controls) {
    return parse_lines(parser, data, size, last_window, find_controls, NULL);
}

static ssize_t parse_lines_portable(oklo_http_parser *parser, const char *data, size_t size,
                                    const char *last_window) {
    return parse_lines_plainly(parser, data, size, last_window, oklo_controls_portable);
}

#if defined __x86_64__
static ssize_t parse_lines_sse2(oklo_http_parser *parser, const char *data, size_t size,
                                const char *last_window) {
    return parse_lines_plainly(parser, data, size, last_window, oklo_controls_sse2);
}

OKLO_AVX2 static ssize_t parse_lines_avx2(oklo_http_parser *parser, const char *data, size_t size,
                                          const char *last_window) {
    return parse_lines(parser, data, size, last_window, oklo_controls_avx2, oklo_others_avx2);
}

static line_parser *find_vector_path(oklo_http_vector vector) {
    if ((vector == OKLO_HTTP_BEST || vector == OKLO_HTTP_AVX2) && oklo_processor_has_avx2())
        return parse_lines_avx2;
    return vector == OKLO_HTTP_BEST || vector == OKLO_HTTP_SSE2 ? parse_lines_sse2 : NULL;
}
#elif defined OKLO_HAVE_NEON
static ssize_t parse_lines_neon(oklo_http_parser *parser, const char *data, size_t size,
                                const char *last_window) {
    return parse_lines(parser, data, size, last_window, oklo_controls_neon, oklo_others_neon);
}

static line_parser *find_vector_path(oklo_http_vector vector) {
    return vector == OKLO_HTTP_BEST || vector == OKLO_HTTP_NEON ? parse_lines_neon : NULL;
}
#else
static line_parser *find_vector_path(oklo_http_vector vector) {
    return vector == OKLO_HTTP_BEST ? parse_lines_portable : NULL;
}
#endif

int oklo_http_parser_choose_vector(oklo_http_parser *parser, oklo_http_vector vector) {
    parser->parse_lines =
        vector == OKLO_HTTP_PORTABLE ? parse_lines_portable : find_vector_path(vector);
    return parser->parse_lines ? 0 : -ENOTSUP;
}

/* A head that came in pieces has only been checked, and may have moved meanwhile, so once it is
 * whole it is parsed again for its slices. */
ssize_t oklo_http_parse_lines_slowly(oklo_http_parser *parser, const char *data, size_t size,
                                     bool trailers) {
    char padded[OKLO_WINDOW];
    size = OKLO_MIN(size, parser->options.max_head);
    if (size <= parser->progress.scanned)
        return 0;
    if (size < OKLO_WINDOW)
        memcpy(memset(padded, ' ', sizeof padded), data, size);
    const char *last_window = size < OKLO_WINDOW ? padded : data + size - OKLO_WINDOW;
    for (;;) {
        bool resuming = parser->progress.resuming;
        parser->progress.in_trailers = trailers;
        parser->progress.in_fields |= trailers;
        ssize_t used = parser->parse_lines(parser, data, size, last_window);
        if (used)
            parser->progress = (struct oklo_http_progress){0};
        if (used <= 0 || !resuming)
            return used;
    }
}
