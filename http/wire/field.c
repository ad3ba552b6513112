#include "../field.h"

#include "syntax_private.h"

oklo_slice oklo_http_fields_get(oklo_http_fields fields, const char *name) {
    oklo_slice wanted = oklo_slice_of(name);
    for (size_t i = 0; i < fields.count; i++)
        if (fields.items[i].name.size == wanted.size &&
            oklo_slice_equals_nocase(fields.items[i].name, wanted))
            return fields.items[i].value;
    return (oklo_slice){0};
}

bool oklo_http_fields_have_token(oklo_http_fields fields, const char *name, oklo_slice token) {
    for (size_t i = 0; i < fields.count; i++) {
        if (!oklo_slice_is_nocase(fields.items[i].name, name))
            continue;
        for (oklo_slice list = fields.items[i].value; list.size;)
            if (oklo_slice_equals_nocase(oklo_slice_trim(oklo_slice_cut(&list, ',')), token))
                return true;
    }
    return false;
}

bool oklo_http_is_token(oklo_slice text) {
    return text.size && oklo_byte_set_span(&oklo_http_token_bytes, text) == text.size;
}

bool oklo_http_is_value(oklo_slice text) {
    for (size_t i = 0; i < text.size; i++)
        if (oklo_http_is_control(text.data[i]))
            return false;
    return true;
}
