/* The input is a URL, then optionally a newline and a reference to resolve against it. */
#include "fuzz.h"

#include <oklo/http/escape.h>
#include <oklo/http/url.h>
#include <stdio.h>
#include <stdlib.h>

/* Exactly that size, so that the sanitizer sees one byte too many. */
static char *room_for(size_t size) {
    char *room = malloc(size);
    require(room);
    return room;
}

static void check_parts(const oklo_url *url, oklo_slice text) {
    oklo_slice parts[] = {url->scheme, url->userinfo, url->host,    url->authority,
                          url->path,   url->query,    url->fragment};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        require(!parts[i].data || (parts[i].data >= text.data &&
                                   parts[i].data + parts[i].size <= text.data + text.size));
    require(url->host.size && url->port && oklo_url_same_origin(url, url));
}

/* What a client would send for the URL is one request, for that target and host. */
static void check_request(const oklo_url *url) {
    char *target = room_for(oklo_url_target_size(url));
    ssize_t length = oklo_url_target(url, target, oklo_url_target_size(url));
    require(length > 0 && (size_t)length == strlen(target));
    char *request;
    int size = asprintf(&request, "GET %s HTTP/1.1\r\nHost: %.*s\r\n\r\n", target,
                        OKLO_SLICE_FORMAT(url->authority));
    oklo_http_field host;
    oklo_http_parser parser;
    oklo_http_parser_init(&parser, &(oklo_http_parser_options){&host, 1, SIZE_MAX, SIZE_MAX});
    require(size > 0 && oklo_http_parse_request(&parser, request, (size_t)size) == size);
    require(oklo_slice_is(parser.head.target, target));
    require(oklo_slice_equals(parser.head.host, url->authority));
    for (oklo_slice path = parser.head.path; path.size;) {
        oklo_slice segment = oklo_slice_cut(&path, '/');
        require(!oklo_slice_is(segment, ".") && !oklo_slice_is(segment, ".."));
    }
    free(request);
    free(target);
}

/* NULL if the reference is refused. */
static char *resolve(const oklo_url *base, oklo_slice reference) {
    size_t size = oklo_url_resolve_size(base, reference);
    char *text = room_for(size);
    ssize_t length = oklo_url_resolve(base, reference, text, size);
    require(length != -ERANGE);
    if (length < 0) {
        free(text);
        return NULL;
    }
    require((size_t)length == strlen(text));
    return text;
}

static void check_reference(const oklo_url *base, oklo_slice reference) {
    char *text = resolve(base, reference);
    if (!text)
        return;
    for (const char *byte = text; *byte; byte++)
        require(*byte > ' ' && *byte <= '~');
    oklo_url url;
    require(oklo_url_parse(&url, oklo_slice_of(text)) == 0);
    check_request(&url);
    while (reference.size && strchr(" \t\r\n", reference.data[0]))
        reference = oklo_slice_make(reference.data + 1, reference.size - 1);
    /* Only a scheme or two slashes can lead to another origin. */
    require(oklo_url_same_origin(base, &url) || memchr(reference.data, ':', reference.size) ||
            (reference.size > 1 && memcmp(reference.data, "//", 2) == 0));
    char *again = resolve(base, oklo_slice_of(text));
    require(again && strcmp(again, text) == 0);
    free(again);
    free(text);
}

static void check_escapes(oklo_slice text) {
    char *encoded = room_for(3 * text.size + 1);
    char *decoded = room_for(text.size + 1);
    require(oklo_http_decode(text, decoded, text.size + 1) != -ERANGE);
    require(oklo_http_form_get(text, "a", decoded, text.size + 1) != -ERANGE);
    require(oklo_http_encode(text, encoded, 3 * text.size + 1) >= 0);
    ssize_t length = oklo_http_form_decode(oklo_slice_of(encoded), decoded, text.size + 1);
    if (memchr(text.data, '\0', text.size))
        require(length == OKLO_EESCAPE);
    else
        require(length >= 0 && oklo_slice_is(text, decoded));
    free(decoded);
    free(encoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    oklo_slice reference = oklo_slice_make((const char *)data, size);
    oklo_slice text = oklo_slice_cut(&reference, '\n');
    check_escapes(reference);
    oklo_url url;
    if (oklo_url_parse(&url, text) == 0) {
        check_parts(&url, text);
        check_request(&url);
        check_reference(&url, reference);
    }
    return 0;
}
