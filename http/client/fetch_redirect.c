/* What a redirect does to a request (RFC 9110 15.4). */
#include "client_private.h"

#include "../../net/text/text_private.h"

static bool turns_into_get(const oklo_http_fetch *fetch) {
    int status = fetch->response.status;
    return status == 303 || (status < 303 && oklo_slice_is(fetch->request.method, "POST"));
}

oklo_slice oklo_fetch_redirect_location(const oklo_http_fetch *fetch) {
    int status = fetch->response.status;
    bool is_redirect = (status >= 300 && status <= 303) || status == 307 || status == 308;
    if (!is_redirect || fetch->request.no_redirects ||
        (fetch->callbacks.on_drain && !turns_into_get(fetch)))
        return oklo_slice_make(NULL, 0);
    return oklo_http_fields_get(fetch->response.fields, "location");
}

static bool is_about_content(oklo_slice name) {
    return oklo_slice_starts_with_nocase(name, "content-") ||
           oklo_slice_is_nocase(name, "digest") || oklo_slice_is_nocase(name, "expect") ||
           oklo_slice_is_nocase(name, "last-modified");
}

/* Any field may hold a secret, but for these few, without which the request would mean another. */
static bool may_be_secret(oklo_slice name) {
    static const char *const harmless[] = {
        "accept",           "accept-encoding",     "accept-language",
        "cache-control",    "connection",          "content-encoding",
        "content-language", "content-range",       "content-type",
        "if-match",         "if-modified-since",   "if-none-match",
        "if-range",         "if-unmodified-since", "range",
        "user-agent"};
    for (size_t i = 0; i < OKLO_COUNT(harmless); i++)
        if (oklo_slice_is_nocase(name, harmless[i]))
            return false;
    return true;
}

static void drop_body(oklo_http_fetch *fetch) {
    if (!oklo_slice_is(fetch->request.method, "HEAD"))
        fetch->request.method = oklo_slice_of("GET");
    fetch->callbacks.on_drain = NULL;
    fetch->request.body_length = fetch->request.body.size = 0;
    oklo_fetch_drop_fields(fetch, is_about_content);
}

/* What was meant for one origin never reaches another, nor comes back if a later redirect does. */
static void leave_origin(oklo_http_fetch *fetch) {
    /* With either of these, the cookies came from another server than the URL named. */
    if (fetch->request.socket.size || fetch->request.known_fields & OKLO_FETCH_HOST)
        oklo_fetch_drop_cookies(fetch);
    oklo_fetch_drop_fields(fetch, may_be_secret);
    fetch->request.socket.size = 0;
}

/* Writes the next URL as a string, and parses it. It inherits a fragment (RFC 9110 10.2.2). */
static int resolve(const oklo_http_fetch *fetch, oklo_slice location, oklo_buffer *text,
                   oklo_url *url) {
    oklo_slice fragment = fetch->request.url.fragment;
    size_t room = oklo_url_resolve_size(&fetch->request.url, location);
    if (oklo_buffer_reserve(fetch->client->loop, text, room + 1 + fragment.size))
        return -ENOMEM;
    ssize_t size = oklo_url_resolve(&fetch->request.url, location, text->data, room);
    if (size < 0)
        return (int)size;
    char *end = text->data + size;
    if (fragment.data && !strchr(text->data, '#'))
        end = oklo_put_slice(oklo_put_text(end, "#"), fragment);
    *end = '\0';
    text->size = (size_t)(end - text->data) + 1;
    return oklo_url_parse(url, oklo_slice_make(text->data, text->size - 1));
}

int oklo_fetch_apply_redirect(oklo_http_fetch *fetch, oklo_slice location) {
    oklo_loop *loop = fetch->client->loop;
    if (fetch->request.redirects++ == fetch->client->options.max_redirects)
        return OKLO_EREDIRECTS;
    if (oklo_fetch_take_cookies(fetch))
        return -ENOMEM;
    oklo_buffer text = {0};
    oklo_url url;
    int error = resolve(fetch, location, &text, &url);
    if (error) {
        fetch->response.bad_line = location;
        oklo_buffer_free(loop, &text);
        return error;
    }
    if (!oklo_url_same_origin(&fetch->request.url, &url))
        leave_origin(fetch);
    if (turns_into_get(fetch))
        drop_body(fetch);
    oklo_buffer_free(loop, &fetch->request.url_text);
    fetch->request.url_text = text;
    return oklo_fetch_adopt_url(fetch);
}
