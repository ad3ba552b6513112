/* A fetch's own copy of the caller's request. All that will reach the wire is checked here. */
#include "client_private.h"

#include "../../net/text/text_private.h"
#include "../wire/write_private.h"

/* ---- Fields ---- */

static unsigned kind_of_field(oklo_slice name) {
#define KNOWN(name, kind)                                                                          \
    { {name, sizeof(name) - 1}, kind }
    static const struct {
        oklo_slice name;
        unsigned kind;
    } known[] = {
        KNOWN("host", OKLO_FETCH_HOST),
        KNOWN("accept", OKLO_FETCH_ACCEPT),
        KNOWN("user-agent", OKLO_FETCH_USER_AGENT),
        KNOWN("authorization", OKLO_FETCH_AUTHORIZATION),
        KNOWN("proxy-authorization", OKLO_FETCH_PROXY_AUTHORIZATION),
    };
#undef KNOWN
    for (size_t i = 0; i < OKLO_COUNT(known); i++)
        if (name.size == known[i].name.size && oklo_slice_equals_nocase(name, known[i].name))
            return known[i].kind;
    return 0;
}

static bool starts_with_nocase(oklo_slice text, const char *start) {
    return oklo_slice_is_nocase(oklo_slice_make(text.data, OKLO_MIN(text.size, strlen(start))),
                                start);
}

/* Some schemes sign in the connection (RFC 4559 6). Servers are lax about how they are written, so
 * the start of a name is enough, anywhere in a list. */
static OKLO_NOINLINE unsigned kind_of_credentials(oklo_slice list) {
    static const char *const schemes[] = {"ntlm", "nego", "kerberos", "gss", "spnego", "pku2u"};
    static const char opening[] = "TlRMTVNTUAAB"; /* "NTLMSSP", and message type 1, in base64. */
    unsigned kind = 0;
    while (list.size) {
        oklo_slice item = oklo_slice_trim(oklo_slice_cut(&list, ','));
        oklo_slice token = item;
        oklo_slice_cut(&token, ' ');
        bool opens = token.size >= strlen(opening) && !memcmp(token.data, opening, strlen(opening));
        for (size_t i = 0; i < OKLO_COUNT(schemes); i++)
            if (starts_with_nocase(item, schemes[i]))
                kind |= opens ? OKLO_FETCH_NTLM_OPENING : OKLO_FETCH_SIGN_IN;
    }
    return kind;
}

static int copy_fields(oklo_http_fetch *fetch, oklo_http_fields fields, bool already_checked) {
    for (size_t i = 0; i < fields.count; i++) {
        if (!already_checked && !oklo_http_field_is_allowed(fields.items[i]))
            return OKLO_EFIELD;
        if (oklo_http_append_line(fetch->client->loop, &fetch->fields, fields.items[i]))
            return -ENOMEM;
        unsigned kind = kind_of_field(fields.items[i].name);
        if (kind & fetch->known_fields & OKLO_FETCH_HOST)
            return OKLO_EHOST_FIELD;
        if (kind & (OKLO_FETCH_AUTHORIZATION | OKLO_FETCH_PROXY_AUTHORIZATION))
            kind |= kind_of_credentials(fields.items[i].value);
        fetch->known_fields |= kind;
    }
    fetch->wants_close = oklo_http_fields_have_token(fields, "connection", oklo_slice_of("close"));
    return 0;
}

void oklo_fetch_drop_fields(oklo_http_fetch *fetch, bool (*is_dropped)(oklo_slice name)) {
    oklo_slice rest = oklo_buffer_slice(&fetch->fields);
    fetch->fields.size = 0;
    while (rest.size) {
        oklo_slice line = oklo_slice_cut(&rest, '\n');
        oklo_slice value = line;
        oklo_slice name = oklo_slice_cut(&value, ':');
        if (is_dropped(name)) {
            fetch->known_fields &= ~kind_of_field(name);
            continue;
        }
        memmove(fetch->fields.data + fetch->fields.size, line.data, line.size + 1);
        fetch->fields.size += line.size + 1;
    }
}

/* ---- The URL ---- */

static int parse_url(oklo_http_fetch *fetch) {
    fetch->response.url = fetch->url_text.data;
    return oklo_url_parse(&fetch->url,
                          oklo_slice_make(fetch->url_text.data, fetch->url_text.size - 1));
}

/* Credentials in the URL become an Authorization field, unless the caller has given one. Redirects
 * then treat the two alike. */
static int move_userinfo(oklo_http_fetch *fetch) {
    oklo_slice userinfo = fetch->url.userinfo;
    int error = 0;
    if (userinfo.size && !(fetch->known_fields & OKLO_FETCH_AUTHORIZATION)) {
        error = oklo_client_append_credentials(fetch->client->loop, &fetch->fields, "Authorization",
                                               userinfo);
        fetch->known_fields |= OKLO_FETCH_AUTHORIZATION;
    }
    oklo_buffer *text = &fetch->url_text;
    size_t start = (size_t)(userinfo.data - text->data);
    text->size -= userinfo.size + strlen("@");
    memmove(text->data + start, fetch->url.authority.data, text->size - start);
    return error ? error : parse_url(fetch);
}

int oklo_fetch_adopt_url(oklo_http_fetch *fetch) {
    int error = parse_url(fetch);
    return !error && fetch->url.userinfo.data ? move_userinfo(fetch) : error;
}

/* ---- The rest ---- */

static int copy_method(oklo_http_fetch *fetch, oklo_slice method) {
    if (method.size > sizeof fetch->method_text || !oklo_http_is_token(method) ||
        oklo_slice_is(method, "CONNECT"))
        return -EINVAL;
    fetch->method = oklo_slice_make(fetch->method_text, method.size);
    oklo_put_slice(fetch->method_text, method);
    return 0;
}

static int copy_socket(oklo_http_fetch *fetch, const char *path) {
    oklo_loop *loop = fetch->client->loop;
    oklo_address address;
    if (oklo_buffer_append(loop, &fetch->socket, "unix:", strlen("unix:")) ||
        oklo_buffer_append(loop, &fetch->socket, path, strlen(path) + 1))
        return -ENOMEM;
    return oklo_address_parse(&address, fetch->socket.data, 0);
}

static int copy_request_line(oklo_http_fetch *fetch, const oklo_http_fetch_options *options) {
    size_t url_size = strlen(options->url);
    if (url_size > OKLO_URL_LIMIT)
        return OKLO_EURL_TOO_LONG;
    int error =
        oklo_buffer_append(fetch->client->loop, &fetch->url_text, options->url, url_size + 1);
    if (!error && options->method)
        error = copy_method(fetch, oklo_slice_of(options->method));
    return error ? error : oklo_fetch_adopt_url(fetch);
}

static int copy_raw(oklo_http_fetch *fetch, const char *url, const oklo_raw_request *raw) {
    oklo_loop *loop = fetch->client->loop;
    if (oklo_buffer_append(loop, &fetch->url_text, raw->target.data, raw->target.size))
        return -ENOMEM;
    fetch->is_raw = true;
    fetch->no_retry = raw->no_retry;
    fetch->lease.fresh = raw->on_new_connection;
    fetch->known_fields |= OKLO_FETCH_ACCEPT | OKLO_FETCH_USER_AGENT;
    fetch->response.url = url;
    fetch->url = *raw->origin;
    fetch->url.path = oklo_buffer_slice(&fetch->url_text);
    return copy_method(fetch, raw->method);
}

int oklo_fetch_copy_options(oklo_http_fetch *fetch, const oklo_http_fetch_options *options,
                            const oklo_raw_request *raw) {
    bool body_is_unclear = options->on_drain
                               ? options->body.size > 0
                               : options->body_length && options->body_length != options->body.size;
    if (!options->url || !options->on_done || (body_is_unclear && !raw))
        return -EINVAL;
    fetch->method = oklo_slice_of("GET");
    fetch->on_drain = options->on_drain;
    fetch->on_head = options->on_head;
    fetch->on_body = options->on_body;
    fetch->on_done = options->on_done;
    fetch->context = options->context;
    fetch->no_redirects = options->no_redirects;
    fetch->deadline = OKLO_OR_DEFAULT(options->deadline, OKLO_NEVER);
    fetch->body_length = options->on_drain
                             ? OKLO_OR_DEFAULT(options->body_length, OKLO_HTTP_UNKNOWN_LENGTH)
                             : options->body.size;
    if (options->body.size > fetch->body_length)
        return OKLO_EBODY_LENGTH;

    oklo_loop *loop = fetch->client->loop;
    int error = options->fields.count ? copy_fields(fetch, options->fields, raw) : 0;
    if (!error)
        error = raw ? copy_raw(fetch, options->url, raw) : copy_request_line(fetch, options);
    if (!error && options->unix_socket)
        error = copy_socket(fetch, options->unix_socket);
    if (!error && options->body.size)
        error = oklo_buffer_append(loop, &fetch->body, options->body.data, options->body.size);
    return error;
}
