/* The way to a fetch's origin: straight there, through a forward proxy, or by a Unix socket.
 *
 * The pool secures a straight connection. On the other two it does not know whose certificate to
 * expect, so the fetch adds the transport, and a label keeps the connection for that origin. */
#include "client_private.h"

#include "../../net/stream/stream_private.h"
#include "../../net/text/text_private.h"

enum { ORIGIN_SIZE = OKLO_HOST_SIZE + sizeof "[]:65535" };

/* Writes the string "host:port", even where the URL leaves the port out. */
static const char *origin_of(const oklo_url *url, char text[ORIGIN_SIZE]) {
    oklo_url bare = *url;
    bare.authority.size = url->host.size + (url->authority.data[0] == '[' ? 2 : 0);
    char *end = oklo_client_put_authority(text, &bare);
    *oklo_put_number(oklo_put_text(end, ":"), url->port, 10) = '\0';
    return text;
}

void oklo_client_copy_host(char host[OKLO_HOST_SIZE], const oklo_url *url) {
    *oklo_put_slice(host, url->host) = '\0';
    char *zone = url->authority.data[0] == '[' ? strstr(host, "%25") : NULL;
    if (zone && zone[3])
        memmove(zone + 1, zone + 3, strlen(zone + 3) + 1);
}

int oklo_fetch_acquire(oklo_http_fetch *fetch) {
    const oklo_http_client *client = fetch->client;
    const oklo_url *url = &fetch->request.url;
    if (url->secure && !client->options.tls)
        return OKLO_ENO_TRANSPORT;
    char host[OKLO_HOST_SIZE], label[ORIGIN_SIZE];
    oklo_endpoint endpoint = {host, url->port, url->secure ? client->options.tls : NULL};
    if (fetch->request.socket.size)
        endpoint = (oklo_endpoint){.host = fetch->request.socket.data};
    else if (client->proxy_port)
        endpoint = (oklo_endpoint){.host = client->proxy_host, .port = client->proxy_port};
    else
        oklo_client_copy_host(host, url);
    fetch->lease.label = url->secure && !endpoint.transport ? origin_of(url, label) : NULL;
    fetch->lease.fresh |= oklo_fetch_uses_plain_tunnel(fetch);
    int error = oklo_pool_acquire(client->pool, &fetch->lease, &endpoint);
    fetch->lease.label = NULL; /* The pool has copied it. */
    return error;
}

void oklo_fetch_secure(oklo_http_fetch *fetch) {
    char host[OKLO_HOST_SIZE];
    oklo_slice name = fetch->request.url.host;
    *oklo_put_slice(host, oklo_slice_cut(&name, '%')) = '\0';
    const oklo_transport *tls = fetch->request.url.secure ? fetch->client->options.tls : NULL;
    int error = tls ? oklo_stream_set_transport(fetch->lease.stream, tls, host) : 0;
    if (error)
        oklo_fetch_fail_later(fetch, error);
    else
        oklo_fetch_send_request(fetch);
}

static void ask_for_tunnel(oklo_http_fetch *fetch) {
    const oklo_http_client *client = fetch->client;
    char text[ORIGIN_SIZE];
    const char *authority = origin_of(&fetch->request.url, text);
    size_t size = strlen("CONNECT  HTTP/1.1\r\nHost: \r\n\r\n") + 2 * strlen(authority) +
                  client->user_agent.size + client->proxy_authorization.size;
    fetch->attempt.state = OKLO_FETCH_TUNNELLING;
    fetch->attempt.sent_at = oklo_loop_now(client->loop);
    oklo_fetch_watch_stream(fetch);
    char *out;
    if (oklo_stream_reserve(fetch->lease.stream, size, &out))
        return; /* The stream's on_close will say why. */
    out = oklo_put_text(oklo_put_text(out, "CONNECT "), authority);
    out = oklo_put_text(oklo_put_text(out, " HTTP/1.1\r\nHost: "), authority);
    out = oklo_put_slice(oklo_put_text(out, "\r\n"), oklo_buffer_slice(&client->user_agent));
    oklo_put_text(oklo_put_slice(out, oklo_buffer_slice(&client->proxy_authorization)), "\r\n");
    oklo_stream_commit(fetch->lease.stream, size);
}

void oklo_fetch_use_connection(oklo_http_fetch *fetch) {
    if (oklo_fetch_uses_tunnel(fetch) && !oklo_stream_has_transport(fetch->lease.stream))
        ask_for_tunnel(fetch);
    else if (fetch->request.url.secure && !oklo_stream_has_transport(fetch->lease.stream))
        oklo_fetch_secure(fetch);
    else
        oklo_fetch_send_request(fetch);
}
