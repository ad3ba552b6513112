/* What the fields of a form and of its parts say: the boundary and the names. */
#include "multipart_private.h"

#include "../../net/text.h"
#include "../wire/syntax_private.h"

/* Whether the quote at `at` ends a value. Some clients write a quote as \", but browsers leave a
 * backslash as it is, even as the last byte. So what follows has to decide. */
static bool is_closing_quote(oklo_slice text, size_t at, bool after_backslash) {
    oklo_slice_skip(&text, at + 1);
    const char *next = after_backslash ? memchr(text.data, '"', text.size) : NULL;
    return !next || (text.data[0] == ';' && next[-1] == '=');
}

/* Takes a value, and the ';' after it, off the list. Its data is NULL if it is malformed. */
static oklo_slice take_value(oklo_slice *list) {
    *list = oklo_slice_trim(*list);
    if (!list->size || list->data[0] != '"')
        return oklo_slice_trim(oklo_slice_cut(list, ';'));
    bool escaped = false;
    for (size_t at = 1; at < list->size; at++) {
        if (list->data[at] == '"' && is_closing_quote(*list, at, escaped)) {
            oklo_slice value = oklo_slice_make(list->data + 1, at - 1);
            oklo_slice_skip(list, at + 1);
            return oklo_slice_trim(oklo_slice_cut(list, ';')).size ? (oklo_slice){0} : value;
        }
        escaped = !escaped && list->data[at] == '\\';
    }
    return (oklo_slice){0};
}

/* Finds `name` in "type; name=value; ...". False for another type, a malformed list, or a name that
 * comes twice, of which another reader might take the other. */
static bool find_parameter(oklo_slice list, const char *type, const char *name, oklo_slice *found) {
    *found = (oklo_slice){0};
    if (!oklo_slice_is_nocase(oklo_slice_trim(oklo_slice_cut(&list, ';')), type))
        return false;
    while (list.size) {
        oklo_slice key = oklo_slice_trim(oklo_slice_cut(&list, '='));
        oklo_slice value = take_value(&list);
        bool is_wanted = oklo_slice_is_nocase(key, name);
        if (!oklo_http_is_token(key) || !value.data || (is_wanted && found->data))
            return false;
        if (is_wanted)
            *found = value;
    }
    return true;
}

oklo_slice oklo_multipart_boundary(oklo_slice content_type) {
    oklo_slice boundary;
    bool is_good = find_parameter(content_type, "multipart/form-data", "boundary", &boundary) &&
                   boundary.size <= OKLO_MAX_BOUNDARY && oklo_http_is_value(boundary);
    return is_good ? boundary : (oklo_slice){0};
}

/* Takes one byte of a name. Browsers write a quote as %22, and leave other percent signs alone. */
static char take_byte(oklo_slice *text, bool is_extended) {
    char byte = text->data[0];
    int escape = byte == '%' ? oklo_http_escape_value(*text) : -1;
    if (escape == '"' || (escape >= 0 && is_extended))
        return (char)oklo_http_take_byte(text);
    oklo_slice_skip(text, 1);
    if (byte == '\\' && text->size && (text->data[0] == '"' || text->data[0] == '\\')) {
        byte = text->data[0];
        oklo_slice_skip(text, 1);
    }
    return byte;
}

static const char *put_name(char *out, oklo_slice text, bool is_file, bool is_extended) {
    char bytes[OKLO_MAX_PART_NAME];
    size_t size = 0;
    bool is_chosen = is_file && text.size;
    while (text.size) {
        char byte = bytes[size] = take_byte(&text, is_extended);
        size = is_file && (byte == '/' || byte == '\\') ? 0 : size + 1;
    }
    bool is_folder = is_chosen && size <= 2 && memcmp(bytes, "..", size) == 0;
    oklo_slice name = is_folder ? oklo_slice_of("_") : oklo_slice_make(bytes, size);
    *oklo_text_escape(out, name, OKLO_TEXT_PLAIN) = '\0';
    return out;
}

int oklo_multipart_read_head(oklo_multipart_head *head, oklo_http_fields fields) {
    oklo_slice list = oklo_http_fields_get(fields, "Content-Disposition");
    oklo_slice name;
    oklo_slice plain;
    oklo_slice extended; /* charset'language'name (RFC 8187) */
    if (!find_parameter(list, "form-data", "name", &name) || !name.data ||
        !find_parameter(list, "form-data", "filename", &plain) ||
        !find_parameter(list, "form-data", "filename*", &extended))
        return OKLO_EPART;
    bool is_utf8 = oklo_slice_is_nocase(oklo_slice_cut(&extended, '\''), "UTF-8");
    oklo_slice_cut(&extended, '\'');
    bool is_extended = !plain.data || (is_utf8 && extended.size);
    oklo_slice filename = is_extended ? extended : plain;
    if (name.size > OKLO_MAX_PART_NAME || filename.size > OKLO_MAX_PART_NAME)
        return OKLO_EHEAD_TOO_LARGE;
    /* RFC 7578 4.7 retires these. To pass them on undecoded would corrupt the file. */
    oklo_slice coding = oklo_http_fields_get(fields, "Content-Transfer-Encoding");
    if (oklo_slice_is_nocase(coding, "base64") || oklo_slice_is_nocase(coding, "quoted-printable"))
        return OKLO_ECODING;
    head->part = (oklo_multipart_part){
        .name = put_name(head->name, name, false, false),
        .filename = filename.data ? put_name(head->filename, filename, true, is_extended) : NULL,
        .content_type = oklo_http_fields_get(fields, "Content-Type"),
        .fields = fields};
    return 0;
}
