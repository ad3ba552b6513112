/* A URL's user name and password as Basic credentials (RFC 7617). */
#include "client_private.h"

#include "../../net/text/text_private.h"
#include "../escape.h"

static char *put_base64(char *out, const char *data, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t start = 0; start < size; start += 3) {
        uint32_t group = 0;
        for (size_t i = start; i < start + 3; i++)
            group = group << 8 | (i < size ? (unsigned char)data[i] : 0U);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(start + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
    return out;
}

int oklo_client_append_credentials(oklo_loop *loop, oklo_buffer *lines, const char *name,
                                   oklo_slice userinfo) {
    /* The decoded text lies in spare room behind the line, until it has been encoded. */
    size_t plain_room = userinfo.size + 1;
    size_t line_room = strlen(name) + strlen(": Basic \r\n") + (plain_room + 2) / 3 * 4;
    if (oklo_buffer_reserve(loop, lines, line_room + plain_room))
        return -ENOMEM;
    char *line = lines->data + lines->size;
    char *plain = line + line_room;
    ssize_t size = oklo_http_decode(userinfo, plain, plain_room);
    if (size < 0)
        return (int)size;
    if (!memchr(userinfo.data, ':', userinfo.size))
        plain[size++] = ':';
    char *end = oklo_put_text(oklo_put_text(line, name), ": Basic ");
    end = oklo_put_text(put_base64(end, plain, (size_t)size), "\r\n");
    lines->size += (size_t)(end - line);
    return 0;
}
