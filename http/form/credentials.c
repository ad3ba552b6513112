#include "../form.h"

#include "../../net/text/encoding_private.h"
#include "../../net/text/text_private.h"

oklo_slice oklo_http_cookie(const oklo_http_request *request, const char *name) {
    oklo_http_fields fields = request->head->fields;
    for (size_t i = 0; i < fields.count; i++) {
        if (!oklo_slice_is_nocase(fields.items[i].name, "Cookie"))
            continue;
        for (oklo_slice list = fields.items[i].value; list.size;) {
            oklo_slice pair = oklo_slice_cut(&list, ';');
            oklo_slice value = pair;
            oklo_slice key = oklo_slice_cut(&value, '=');
            /* With no '=' it is the value of a cookie that has no name. */
            if (key.size == pair.size || !oklo_slice_is(oklo_slice_trim(key), name))
                continue;
            value = oklo_slice_trim(value);
            bool quoted =
                value.size > 1 && value.data[0] == '"' && value.data[value.size - 1] == '"';
            return quoted ? oklo_slice_make(value.data + 1, value.size - 2) : value;
        }
    }
    return (oklo_slice){0};
}

int oklo_http_basic_credentials(const oklo_http_request *request, oklo_http_credentials *who) {
    *who = (oklo_http_credentials){0};
    oklo_slice value = oklo_http_fields_get(request->head->fields, "Authorization");
    if (!oklo_slice_is_nocase(oklo_slice_cut(&value, ' '), "Basic"))
        return -ENOENT;
    char text[sizeof *who];
    ssize_t size = oklo_base64_decode(oklo_slice_trim(value), text, sizeof text);
    if (size < 0 || !memchr(text, ':', (size_t)size))
        return OKLO_EFIELD;
    for (ssize_t i = 0; i < size; i++)
        if (oklo_is_control(text[i]))
            return OKLO_EFIELD;
    oklo_slice password = oklo_slice_make(text, (size_t)size);
    oklo_slice user = oklo_slice_cut(&password, ':');
    if (user.size >= sizeof who->user || password.size >= sizeof who->password)
        return OKLO_EFIELD;
    oklo_put_slice(who->user, user);
    oklo_put_slice(who->password, password);
    return 0;
}

bool oklo_http_matches_secret(oklo_slice guess, oklo_slice secret) {
    if (!secret.size)
        return false;
    /* It is volatile so that the compiler cannot stop at the first difference. */
    volatile size_t difference = guess.size ^ secret.size;
    for (size_t i = 0; i < guess.size; i++)
        difference |= (unsigned char)(guess.data[i] ^ secret.data[i % secret.size]);
    return !difference;
}
