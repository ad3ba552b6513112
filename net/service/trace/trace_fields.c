/* Ids in header fields, by W3C Trace Context and by Zipkin's B3 Propagation. */
#include "../trace_fields_private.h"

#include "../../../reactor/support/compiler_private.h"

/* The recommendation's limits for tracestate. */
enum { MAX_MEMBERS = 32, LONG_MEMBER = 128, MAX_KEY = 256, MAX_VALUE = 256 };

#define NAME(text)                                                                                 \
    { text, sizeof(text) - 1 }

const oklo_slice oklo_trace_field_names[OKLO_TRACE_FIELDS] = {
    NAME("traceparent"), NAME("tracestate"),        NAME("b3"),           NAME("X-B3-TraceId"),
    NAME("X-B3-SpanId"), NAME("X-B3-ParentSpanId"), NAME("X-B3-Sampled"), NAME("X-B3-Flags")};

/* Rules out nearly every other name, by its length or by one byte. Each field of each request to a
 * traced server comes through here. */
static bool may_be_trace_field(oklo_slice name) {
    if (name.size < strlen("tracestate"))
        return name.size == strlen("b3") && name.data[1] == '3';
    return name.data[3] == '3' || ((name.data[0] | 0x20) == 't' && (name.data[3] | 0x20) == 'c');
}

oklo_trace_field oklo_trace_field_of(oklo_slice name) {
    oklo_trace_field field = may_be_trace_field(name) ? 0 : OKLO_TRACE_FIELDS;
    while (field < OKLO_TRACE_FIELDS &&
           (name.size != oklo_trace_field_names[field].size ||
            !oklo_slice_equals_nocase(name, oklo_trace_field_names[field])))
        field++;
    return field;
}

/* ---- Reading ---- */

/* Two lower-case hex digits, or else -1. */
static int parse_byte(const char *text) {
    char padded[] = {'0', '0', '0', '0', '0', '0', text[0], text[1]};
    uint64_t byte;
    return oklo_read_half_id(padded, &byte) ? (int)byte : -1;
}

static bool parse_span_id(oklo_slice text, uint64_t *id) {
    return text.size == OKLO_ID_DIGITS && oklo_read_id(text.data, id) && *id;
}

static bool parse_ids(oklo_slice trace, oklo_slice span, oklo_trace_ids *ids) {
    size_t high = trace.size - OKLO_ID_DIGITS;
    return (high == 0 || (high == OKLO_ID_DIGITS && oklo_read_id(trace.data, &ids->trace_high))) &&
           oklo_read_id(trace.data + high, &ids->trace_low) &&
           (ids->trace_high || ids->trace_low) && parse_span_id(span, &ids->span);
}

/* VERSION-TRACE-SPAN-FLAGS, of fixed widths. A later version may go on after another dash. */
static oklo_trace_ids read_traceparent(oklo_slice value) {
    enum { TRACE = 3, SPAN = 36, FLAGS = 53, END = 55 };
    const char *text = value.data;
    oklo_trace_ids ids = {0};
    if (value.size < END || text[TRACE - 1] != '-' || text[SPAN - 1] != '-' ||
        text[FLAGS - 1] != '-')
        return ids;
    int version = parse_byte(text);
    int flags = parse_byte(text + FLAGS);
    if (version < 0 || version == 0xff || flags < 0 ||
        (value.size > END && (version == 0 || text[END] != '-')) ||
        !parse_ids(oklo_slice_make(text + TRACE, SPAN - 1 - TRACE),
                   oklo_slice_make(text + SPAN, OKLO_ID_DIGITS), &ids))
        return (oklo_trace_ids){0};
    ids.sampling = flags & 1 ? OKLO_SAMPLING_YES : OKLO_SAMPLING_NO;
    return ids;
}

static oklo_sampling read_decision(oklo_slice text) {
    if (!text.size)
        return OKLO_SAMPLING_UNDECIDED;
    if (oklo_slice_is(text, "0") || oklo_slice_is_nocase(text, "false"))
        return OKLO_SAMPLING_NO;
    if (oklo_slice_is(text, "1") || oklo_slice_is_nocase(text, "true"))
        return OKLO_SAMPLING_YES;
    return oklo_slice_is(text, "d") ? OKLO_SAMPLING_DEBUG : OKLO_SAMPLING_UNDECIDED;
}

/* DECISION alone, or TRACE-SPAN[-DECISION][-PARENT]. */
static oklo_trace_ids read_b3_single(oklo_slice rest) {
    oklo_trace_ids ids = {.sampling = read_decision(rest)};
    if (ids.sampling || !rest.size || rest.data[rest.size - 1] == '-')
        return ids;
    oklo_slice trace = oklo_slice_cut(&rest, '-');
    oklo_slice span = oklo_slice_cut(&rest, '-');
    oklo_slice after_decision = rest;
    ids.sampling = read_decision(oklo_slice_cut(&after_decision, '-'));
    oklo_slice parent = ids.sampling ? after_decision : rest;
    bool valid =
        parse_ids(trace, span, &ids) && (!parent.size || parse_span_id(parent, &ids.parent));
    return valid ? ids : (oklo_trace_ids){0};
}

static oklo_trace_ids read_b3_multiple(const oklo_slice *values) {
    oklo_slice trace = values[OKLO_FIELD_TRACE_ID];
    oklo_slice span = values[OKLO_FIELD_SPAN_ID];
    oklo_slice parent = values[OKLO_FIELD_PARENT_ID];
    oklo_trace_ids ids = {.sampling = read_decision(values[OKLO_FIELD_SAMPLED])};
    if (!trace.size && !span.size && !parent.size)
        return ids;
    bool valid =
        parse_ids(trace, span, &ids) && (!parent.data || parse_span_id(parent, &ids.parent));
    return valid ? ids : (oklo_trace_ids){0};
}

/* In B3 the first of a repeated field counts, whereas a repeated traceparent is malformed. */
static void collect(oklo_fields fields, oklo_slice *values) {
    for (size_t i = 0; i < fields.count; i++) {
        oklo_trace_field field = oklo_trace_field_of(fields.items[i].name);
        if (field < OKLO_TRACE_FIELDS && !values[field].data)
            values[field] = fields.items[i].value;
        else if (field == OKLO_FIELD_TRACEPARENT)
            values[field].size = 0;
    }
}

static oklo_trace_ids read_ids(oklo_fields fields, bool *has_state) {
    oklo_slice values[OKLO_TRACE_FIELDS] = {0};
    collect(fields, values);
    oklo_trace_ids w3c = read_traceparent(values[OKLO_FIELD_TRACEPARENT]);
    oklo_trace_ids b3 = read_b3_single(values[OKLO_FIELD_B3]);
    if (!w3c.span && !b3.span && !b3.sampling)
        b3 = read_b3_multiple(values);
    oklo_trace_ids ids = w3c.span ? w3c : b3;
    /* traceparent has no debug flag, so B3's counts even beside it. */
    if (b3.sampling == OKLO_SAMPLING_DEBUG || oklo_slice_is(values[OKLO_FIELD_FLAGS], "1"))
        ids.sampling = OKLO_SAMPLING_DEBUG;
    *has_state = w3c.span && values[OKLO_FIELD_TRACESTATE].data;
    return ids;
}

oklo_trace_ids oklo_trace_read(oklo_fields fields) {
    bool has_state;
    return read_ids(fields, &has_state);
}

/* ---- tracestate ---- */

/* By level 2's grammar, which admits every key that level 1's does. */
static bool is_member(oklo_slice value) {
    oklo_slice key = oklo_slice_cut(&value, '=');
    bool valid = key.size && key.size <= MAX_KEY && value.size && value.size <= MAX_VALUE;
    for (size_t i = 0; valid && i < key.size; i++) {
        char byte = key.data[i];
        valid = oklo_is_digit(byte) || (byte >= 'a' && byte <= 'z') ||
                (i && byte && strchr("_-*/@", byte));
    }
    for (size_t i = 0; valid && i < value.size; i++)
        valid = oklo_is_printable(value.data[i]) && value.data[i] != '=';
    return valid;
}

/* Returns how many members there are, or 0 if the list is malformed. */
static size_t read_members(oklo_fields fields, oklo_slice members[MAX_MEMBERS]) {
    size_t count = 0;
    for (size_t i = 0; i < fields.count; i++) {
        if (oklo_trace_field_of(fields.items[i].name) != OKLO_FIELD_TRACESTATE)
            continue;
        for (oklo_slice rest = fields.items[i].value; rest.size;) {
            oklo_slice member = oklo_slice_trim(oklo_slice_cut(&rest, ','));
            if (!member.size)
                continue;
            if (count == MAX_MEMBERS || !is_member(member))
                return 0;
            members[count++] = member;
        }
    }
    return count;
}

/* Joins the members of up to `longest` bytes, as far as they fit, and says whether all did. */
static bool join_members(oklo_span *span, const oklo_slice *members, size_t count, size_t longest) {
    char state[OKLO_SPAN_STATE_SIZE];
    size_t size = 0;
    bool fits = true;
    for (size_t i = 0; fits && i < count; i++) {
        if (members[i].size > longest)
            continue;
        fits = size + (size > 0) + members[i].size <= sizeof state;
        if (fits)
            size =
                (size_t)(oklo_put_slice(oklo_put(state + size, ",", size > 0), members[i]) - state);
    }
    oklo_span_set_state(span, oklo_slice_make(state, size));
    return fits;
}

static void set_state(oklo_span *span, oklo_fields fields) {
    oklo_slice members[MAX_MEMBERS];
    size_t count = read_members(fields, members);
    if (!join_members(span, members, count, SIZE_MAX))
        join_members(span, members, count, LONG_MEMBER);
}

void oklo_trace_read_state(oklo_span *span, oklo_fields fields) {
    bool has_state;
    read_ids(fields, &has_state);
    if (has_state)
        set_state(span, fields);
}

oklo_span *oklo_trace_join(oklo_tracing *tracing, oklo_fields fields) {
    oklo_trace_ids caller = {0};
    bool has_state = false, has_caller = false;
    /* Most requests have no such field, and this finds that out far sooner than reading them. */
    for (size_t i = 0; i < fields.count; i++)
        has_caller |= may_be_trace_field(fields.items[i].name);
    if (has_caller)
        caller = read_ids(fields, &has_state);
    oklo_span *span = oklo_span_join(tracing, &caller, "");
    if (has_state)
        set_state(span, fields);
    return span;
}

/* ---- Writing ---- */

typedef struct writer {
    oklo_field *next;
    char *text;
    const oklo_trace_ids *ids;
} writer;

static void add(writer *out, oklo_trace_field field, oklo_slice value) {
    *out->next++ = (oklo_field){oklo_trace_field_names[field], value};
}

/* Its value is what has been put at out->text. */
static void add_up_to(writer *out, oklo_trace_field field, char *end) {
    add(out, field, oklo_slice_between(out->text, end));
    out->text = end;
}

static void write_w3c(writer *out, oklo_slice state) {
    char *end = oklo_put_id(oklo_put_text(out->text, "00-"), out->ids->trace_high);
    end = oklo_put_text(oklo_put_id(end, out->ids->trace_low), "-");
    end = oklo_put_id(end, out->ids->span);
    end = oklo_put(end, out->ids->sampling == OKLO_SAMPLING_NO ? "-00" : "-01", strlen("-00"));
    add_up_to(out, OKLO_FIELD_TRACEPARENT, end);
    if (state.size)
        add(out, OKLO_FIELD_TRACESTATE, state);
}

static void write_b3_multiple(writer *out) {
    const oklo_trace_ids *ids = out->ids;
    add_up_to(out, OKLO_FIELD_TRACE_ID, oklo_put_trace_id(out->text, ids));
    add_up_to(out, OKLO_FIELD_SPAN_ID, oklo_put_id(out->text, ids->span));
    if (ids->parent)
        add_up_to(out, OKLO_FIELD_PARENT_ID, oklo_put_id(out->text, ids->parent));
    add(out, ids->sampling == OKLO_SAMPLING_DEBUG ? OKLO_FIELD_FLAGS : OKLO_FIELD_SAMPLED,
        oklo_slice_make(ids->sampling == OKLO_SAMPLING_NO ? "0" : "1", 1));
}

static void write_b3_single(writer *out) {
    static const char *const decisions[] = {"", "-0", "-1", "-d"};
    const oklo_trace_ids *ids = out->ids;
    char *end = oklo_put_text(oklo_put_trace_id(out->text, ids), "-");
    end = oklo_put_text(oklo_put_id(end, ids->span), decisions[ids->sampling]);
    if (ids->parent)
        end = oklo_put_id(oklo_put_text(end, "-"), ids->parent);
    add_up_to(out, OKLO_FIELD_B3, end);
}

oklo_fields oklo_trace_write(const oklo_span *span, unsigned formats, oklo_trace_room *room) {
    if (!span)
        return (oklo_fields){0};
    writer out = {room->fields, room->text, oklo_span_ids(span)};
    formats = OKLO_OR_DEFAULT(formats, OKLO_TRACE_W3C | OKLO_TRACE_B3);
    if (formats & OKLO_TRACE_W3C)
        write_w3c(&out, oklo_span_state(span));
    if (formats & OKLO_TRACE_B3)
        write_b3_multiple(&out);
    if (formats & OKLO_TRACE_B3_SINGLE)
        write_b3_single(&out);
    return (oklo_fields){room->fields, (size_t)(out.next - room->fields)};
}
