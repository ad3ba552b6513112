#include "../trace_json.h"

#include "../../address.h"
#include "../../text/text_private.h"
#include "../span_private.h"

static void write_between(oklo_json *json, const char *key, const char *start, const char *end) {
    oklo_json_string(json, key, oklo_slice_between(start, end));
}

static void write_text(oklo_json *json, const char *key, const oklo_span_text *text) {
    oklo_json_string(json, key, oklo_slice_make(text->data, text->size));
}

static void write_ids(oklo_json *json, const oklo_trace_ids *ids) {
    char text[2 * OKLO_ID_DIGITS];
    write_between(json, "traceId", text, oklo_put_trace_id(text, ids));
    write_between(json, "id", text, oklo_put_id(text, ids->span));
    if (ids->parent)
        write_between(json, "parentId", text, oklo_put_id(text, ids->parent));
    if (ids->sampling == OKLO_SAMPLING_DEBUG)
        oklo_json_bool(json, "debug", true);
}

static void write_service(oklo_json *json, const oklo_span_text *name) {
    oklo_json_open(json, "localEndpoint", '{');
    write_text(json, "serviceName", name);
    oklo_json_close(json, '}');
}

/* The format has no place for an IPv6 zone, and asks for a mapped IPv4 address as IPv4. */
static bool write_address(oklo_json *json, const char *host) {
    char text[OKLO_HOST_SIZE];
    host += *host == '[';
    *oklo_put(text, host, strcspn(host, "%]")) = '\0';
    struct in6_addr ipv6;
    char *ipv4 = (char *)&ipv6 + sizeof ipv6 - sizeof(struct in_addr);
    bool is_ipv6 = inet_pton(AF_INET6, text, &ipv6) == 1;
    if (!is_ipv6 && inet_pton(AF_INET, text, ipv4) != 1)
        return false;
    if (is_ipv6 && !IN6_IS_ADDR_V4MAPPED(&ipv6))
        oklo_json_string(json, "ipv6",
                         oklo_slice_of(inet_ntop(AF_INET6, &ipv6, text, sizeof text)));
    else
        oklo_json_string(json, "ipv4", oklo_slice_of(inet_ntop(AF_INET, ipv4, text, sizeof text)));
    return true;
}

/* A peer is "HOST:PORT" or "HOST", which may follow "SCHEME://"; or else any text. */
static void write_peer(oklo_json *json, const oklo_span_text *peer) {
    char text[sizeof peer->data + 1], split[OKLO_HOST_SIZE];
    *oklo_put(text, peer->data, peer->size) = '\0';
    char *host = strstr(text, "://");
    host = host ? host + strlen("://") : text;
    if (host != text)
        host[strcspn(host, "/")] = '\0';
    uint16_t port = 0;
    if (oklo_address_split(host, split, &port) == 0)
        host = split;
    oklo_json_open(json, "remoteEndpoint", '{');
    if (!write_address(json, host))
        oklo_json_string(json, "serviceName",
                         port ? oklo_slice_of(host) : oklo_slice_make(peer->data, peer->size));
    if (port)
        oklo_json_number(json, "port", port);
    oklo_json_close(json, '}');
}

static void write_annotations(oklo_json *json, const oklo_span_record *span) {
    oklo_json_open(json, "annotations", '[');
    for (size_t i = 0; i < span->annotation_count; i++) {
        oklo_json_open(json, NULL, '{');
        oklo_json_number(json, "timestamp", (double)span->annotations[i].timestamp);
        write_text(json, "value", &span->annotations[i].value);
        oklo_json_close(json, '}');
    }
    oklo_json_close(json, ']');
}

/* The format allows only strings as values. */
static void write_tags(oklo_json *json, const oklo_span_record *span) {
    char number[OKLO_NUMBER_SIZE];
    oklo_json_open(json, "tags", '{');
    for (size_t i = 0; i < span->tag_count; i++)
        write_text(json, span->tags[i].key, &span->tags[i].value);
    if (span->error.size)
        write_text(json, "error", &span->error);
    if (span->dropped)
        write_between(json, "oklo.dropped", number, oklo_put_number(number, span->dropped, 10));
    oklo_json_close(json, '}');
}

void oklo_span_write_json(const oklo_span_record *span, oklo_json *json) {
    oklo_json_open(json, NULL, '{');
    write_ids(json, &span->ids);
    write_text(json, "name", &span->name);
    if (span->kind != OKLO_SPAN_LOCAL)
        oklo_json_string(json, "kind",
                         oklo_slice_of(span->kind == OKLO_SPAN_CLIENT ? "CLIENT" : "SERVER"));
    oklo_json_number(json, "timestamp", (double)span->timestamp);
    oklo_json_number(json, "duration", (double)span->duration);
    if (span->service.size)
        write_service(json, &span->service);
    if (span->peer.size)
        write_peer(json, &span->peer);
    if (span->annotation_count)
        write_annotations(json, span);
    write_tags(json, span);
    oklo_json_close(json, '}');
}
