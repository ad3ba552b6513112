#include "../escape.h"

#include "syntax_private.h"

static bool is_unreserved(char byte) {
    return oklo_is_letter(byte) || oklo_is_digit(byte) || (byte && strchr("-._~", byte));
}

static ssize_t terminate(char *out, size_t length, size_t size) {
    if (length >= size)
        return -ERANGE;
    out[length] = '\0';
    return (ssize_t)length;
}

ssize_t oklo_http_encode(oklo_slice text, char *out, size_t size) {
    size_t length = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool stays = is_unreserved(text.data[i]);
        if (length + (stays ? 1 : 3) >= size)
            return -ERANGE;
        if (stays)
            out[length++] = text.data[i];
        else
            length = (size_t)(oklo_put_escape(out + length, text.data[i]) - out);
    }
    return terminate(out, length, size);
}

static int take_byte(oklo_slice *text, bool is_form) {
    bool is_space = is_form && text->data[0] == '+';
    int byte = oklo_http_take_byte(text);
    return is_space ? ' ' : byte;
}

static ssize_t decode(oklo_slice text, char *out, size_t size, bool is_form) {
    size_t length = 0;
    while (text.size && length < size) {
        int byte = take_byte(&text, is_form);
        if (byte <= 0)
            return OKLO_EESCAPE;
        out[length++] = (char)byte;
    }
    return terminate(out, length, size);
}

ssize_t oklo_http_decode(oklo_slice text, char *out, size_t size) {
    return decode(text, out, size, false);
}

ssize_t oklo_http_form_decode(oklo_slice text, char *out, size_t size) {
    return decode(text, out, size, true);
}

bool oklo_http_form_next(oklo_slice *form, oklo_slice *name, oklo_slice *value) {
    while (form->size) {
        *value = oklo_slice_cut(form, '&');
        if (value->size) {
            *name = oklo_slice_cut(value, '=');
            return true;
        }
    }
    return false;
}

static bool decodes_to(oklo_slice text, const char *name) {
    while (text.size && *name)
        if (take_byte(&text, true) != (unsigned char)*name++)
            return false;
    return !text.size && !*name;
}

ssize_t oklo_http_form_get(oklo_slice form, const char *name, char *out, size_t size) {
    for (oklo_slice key, value; oklo_http_form_next(&form, &key, &value);)
        if (decodes_to(key, name))
            return oklo_http_form_decode(value, out, size);
    return -ENOENT;
}
