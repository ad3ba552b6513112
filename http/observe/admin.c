#include "../admin.h"

#include "../../net/service/report.h"
#include "../../net/service/source_private.h"
#include "../../net/text/text_private.h"
#include "../../reactor/support/compiler_private.h"
#include "../server/extension_private.h"

enum { PREFIX_SIZE = 128, MAX_PATH_SIZE = 32 };

static const unsigned char page[] = {
#include "admin.html.inc"
};

/* Inline code can be allowed because the page is a constant, into which the server writes nothing,
 * and because without trusted types its script cannot turn a string into markup or code. */
static const char policy[] =
    "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

typedef struct admin {
    oklo_stats *stats;
    oklo_http_admin_options options;
} admin;

/* ---- Who may ask ---- */

static oklo_slice without_port(oklo_slice host) {
    size_t end = host.size;
    while (end && oklo_is_digit(host.data[end - 1]))
        end--;
    return end && host.data[end - 1] == ':' ? oklo_slice_make(host.data, end - 1) : host;
}

/* A page whose owner points its name at this address is of the same origin, as a browser sees it.
 * Only the Host field gives that away. Browsers always send one. */
static bool is_our_host(const admin *self, oklo_slice field) {
    oklo_slice host = without_port(field);
    for (const char *const *name = self->options.hosts; name && *name; name++)
        if (oklo_slice_is_nocase(host, *name))
            return true;
    if (!host.size || oklo_slice_is_nocase(host, "localhost"))
        return true;
    char text[OKLO_ADDRESS_TEXT_SIZE] = {0};
    oklo_address address;
    oklo_put(text, host.data, OKLO_MIN(host.size, sizeof text - 1));
    return oklo_address_parse(&address, text, 0) == 0 && address.as.any.sa_family != AF_UNIX;
}

static bool is_origin_of(oklo_slice origin, oklo_slice host) {
    oklo_slice scheme = oklo_slice_cut(&origin, '/');
    return (oklo_slice_is(scheme, "http:") || oklo_slice_is(scheme, "https:")) &&
           !oklo_slice_cut(&origin, '/').size && oklo_slice_equals_nocase(origin, host);
}

/* Another origin can add a field only after a preflight, which is never granted. The other two
 * checks hold even behind a proxy that grants it. */
static bool is_deliberate(const oklo_http_head *head) {
    oklo_slice origin = oklo_http_fields_get(head->fields, "Origin");
    oklo_slice site = oklo_http_fields_get(head->fields, "Sec-Fetch-Site");
    return oklo_http_fields_get(head->fields, "Oklo-Admin").data &&
           (!origin.data || is_origin_of(origin, head->host)) &&
           (!site.data || oklo_slice_is(site, "same-origin"));
}

/* Says whether the request may go on. If not, it has been answered. */
static bool admit(oklo_http_request *request, const admin *self) {
    if (oklo_http_add_field(request, "Cache-Control", "no-store") ||
        oklo_http_add_field(request, "X-Content-Type-Options", "nosniff") ||
        oklo_http_add_field(request, "Cross-Origin-Resource-Policy", "same-origin") ||
        oklo_http_add_field(request, "Content-Security-Policy", policy))
        oklo_http_respond_text(request, 503, NULL);
    else if (!is_our_host(self, request->head->host))
        oklo_http_respond_text(request, 403,
                               "Use an IP address, localhost, or a name in the `hosts` option.\n");
    else
        return true;
    return false;
}

/* ---- The endpoints ---- */

static void send_buffer(oklo_http_request *request, const char *type, oklo_buffer *buffer,
                        int error) {
    oklo_loop *loop = request->loop;
    if (error)
        oklo_http_respond_text(request, 503, NULL);
    else
        oklo_http_respond(request, 200, type, buffer->data, buffer->size);
    oklo_buffer_free(loop, buffer);
}

static void get_page(oklo_http_request *request, void *context) {
    if (admit(request, context))
        oklo_http_respond(request, 200, "text/html; charset=utf-8", page, sizeof page);
}

static void get_metrics(oklo_http_request *request, void *context) {
    const admin *self = context;
    if (!admit(request, self))
        return;
    oklo_buffer buffer = {0};
    oklo_snapshot snapshot;
    int error = oklo_snapshot_take(&snapshot, self->stats);
    if (!error)
        error = oklo_snapshot_write_prometheus(&snapshot, &buffer);
    oklo_snapshot_free(&snapshot);
    send_buffer(request, "text/plain; version=0.0.4; charset=utf-8", &buffer, error);
}

static void send_json(oklo_http_request *request, void (*write)(oklo_json *json, void *context),
                      void *context) {
    oklo_buffer buffer = {0};
    oklo_json json = {.loop = request->loop, .buffer = &buffer};
    write(&json, context);
    send_buffer(request, "application/json", &buffer,
                json.depth && !json.error ? -EINVAL : json.error);
}

static void write_stats(oklo_json *json, void *stats) {
    oklo_snapshot snapshot;
    json->error = oklo_snapshot_take(&snapshot, stats);
    oklo_snapshot_write_json(&snapshot, json);
    oklo_snapshot_free(&snapshot);
}

static void write_no_traces(oklo_json *json, void *traces) {
    (void)traces;
    oklo_json_raw(json, NULL, oklo_slice_of("[]"));
}

static void get_stats(oklo_http_request *request, void *context) {
    const admin *self = context;
    if (admit(request, self))
        send_json(request, write_stats, self->stats);
}

static void get_traces(oklo_http_request *request, void *context) {
    const admin *self = context;
    if (admit(request, self))
        send_json(request, OKLO_OR_DEFAULT(self->options.write_traces, write_no_traces),
                  self->options.traces);
}

static void get_health(oklo_http_request *request, void *context) {
    const oklo_http_admin_options *options = &((admin *)context)->options;
    bool is_healthy = !options->is_healthy || options->is_healthy(options->context);
    oklo_http_add_field(request, "Cache-Control", "no-store");
    oklo_http_respond_text(request, is_healthy ? 200 : 503, NULL);
}

static void switch_collection(oklo_http_request *request, const admin *self, bool on) {
    if (!admit(request, self))
        return;
    if (!is_deliberate(request->head)) {
        oklo_http_respond_text(request, 403,
                               "This takes an Oklo-Admin field, and no page of another origin.\n");
        return;
    }
    oklo_stats_switch(self->stats, on);
    oklo_http_respond_text(request, 200, on ? "on\n" : "off\n");
}

static void post_on(oklo_http_request *request, void *context) {
    switch_collection(request, context, true);
}

static void post_off(oklo_http_request *request, void *context) {
    switch_collection(request, context, false);
}

/* ---- Mounting ---- */

static const struct {
    const char *method, *path;
    oklo_http_handler *handler;
} endpoints[] = {
    {"GET", "/", get_page},
    {"GET", "/metrics", get_metrics},
    {"GET", "/stats.json", get_stats},
    {"GET", "/traces.json", get_traces},
    {"GET", "/health", get_health},
    {"POST", "/collection/on", post_on},
    {"POST", "/collection/off", post_off},
    {"GET", "", get_page}, /* Only under a prefix. */
};

static void free_admin(oklo_loop *loop, void *self) {
    oklo_stats_release(((admin *)self)->stats);
    oklo_loop_free(loop, self);
}

int oklo_http_route_admin(oklo_http_server *server, oklo_stats *stats,
                          const oklo_http_admin_options *options) {
    oklo_slice prefix = oklo_slice_of(options && options->prefix ? options->prefix : "");
    prefix.size -= prefix.size && prefix.data[prefix.size - 1] == '/';
    if (prefix.size >= PREFIX_SIZE || !stats)
        return -EINVAL;
    admin *self = oklo_loop_allocate(oklo_http_server_loop(server), sizeof *self);
    if (!self)
        return -ENOMEM;
    *self = (admin){oklo_stats_hold(stats), options ? *options : (oklo_http_admin_options){0}};
    int error = 0;
    for (size_t i = 0; !error && i < OKLO_COUNT(endpoints) - !prefix.size; i++) {
        char pattern[PREFIX_SIZE + MAX_PATH_SIZE];
        *oklo_put_text(oklo_put_slice(pattern, prefix), endpoints[i].path) = '\0';
        oklo_route_action action = {.handler = endpoints[i].handler,
                                    .context = self,
                                    .free_context = i ? NULL : free_admin};
        error = oklo_server_add_route(server, endpoints[i].method, pattern, action);
    }
    return error;
}
