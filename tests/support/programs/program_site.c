#include "program_site.h"

#include <stdio.h>
#include <stdlib.h>

const char *test_site_url(const test_site *site, const char *path) {
    return test_format("http://%s%s", site->address, path);
}

void test_program_write_urls(test_program *program, const char *url, size_t count) {
    size_t size = strlen(url) + 1;
    char *list = malloc(size * count);
    if (!list)
        abort();
    for (size_t i = 0; i < count; i++)
        *stpcpy(list + i * size, url) = '\n';
    test_program_write(program, list, size * count);
    free(list);
}

static const char *parameter(const oklo_http_request *request, const char *name) {
    static char value[64];
    if (oklo_http_parameter(request, name, value, sizeof value) < 0)
        abort();
    return value;
}

/* Not test_format, whose strings the test may be using meanwhile. */
static void respond_line(oklo_http_request *request, oklo_slice text) {
    oklo_http_begin(request, 200, NULL, text.size + 1);
    oklo_http_write(request, text.data, text.size);
    oklo_http_write(request, "\n", 1);
    oklo_http_end(request);
}

static void say(oklo_http_request *request, void *context) {
    (void)context;
    respond_line(request, oklo_slice_of(parameter(request, "word")));
}

static void fill(oklo_http_request *request, void *context) {
    (void)context;
    char piece[16384];
    memset(piece, *parameter(request, "byte"), sizeof piece);
    oklo_http_begin(request, 200, NULL, OKLO_HTTP_UNKNOWN_LENGTH);
    for (size_t left = strtoul(parameter(request, "size"), NULL, 10), size; left; left -= size) {
        size = left < sizeof piece ? left : sizeof piece;
        oklo_http_write(request, piece, size);
    }
    oklo_http_end(request);
}

static void status(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond_text(request, (int)strtol(parameter(request, "code"), NULL, 10), NULL);
}

static void field(oklo_http_request *request, void *context) {
    (void)context;
    respond_line(request, oklo_http_fields_get(request->head->fields, parameter(request, "name")));
}

static void moved(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_add_field(request, "Location", "/say/moved");
    oklo_http_respond_text(request, 302, NULL);
}

static void finish_held(oklo_http_request *request) {
    if (!request->status)
        oklo_http_begin(request, 200, NULL, 5);
    oklo_http_write(request, "held\n", 5);
    oklo_http_end(request);
}

static void hold(oklo_http_request *request, void *context) {
    test_site *site = context;
    ck_assert_uint_lt(site->held, TEST_SITE_MAX_HELD);
    if (site->released)
        finish_held(request);
    else
        site->waiting[site->held++] = request;
}

static void half(oklo_http_request *request, void *context) {
    oklo_http_begin(request, 200, NULL, 10);
    oklo_http_write(request, "half\n", 5);
    hold(request, context);
}

static void cut(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_begin(request, 200, NULL, 10);
    oklo_http_write(request, "half\n", 5);
    oklo_http_abort(request);
}

static void target(oklo_http_request *request, void *context) {
    (void)context;
    respond_line(request, request->head->target);
}

static void count_connection(oklo_http_observer *observer, const oklo_http_connection *connection) {
    (void)connection;
    OKLO_CONTAINER_OF(observer, test_site, observer)->connections++;
}

static void count_request(oklo_http_observer *observer, oklo_http_request *request) {
    (void)request;
    OKLO_CONTAINER_OF(observer, test_site, observer)->requests++;
}

void test_site_open(test_site *site, unsigned number) {
    static const struct {
        const char *pattern;
        oklo_http_handler *handler;
    } routes[] = {
        {"/say/:word", say},
        {"/fill/:byte/:size", fill},
        {"/status/:code", status},
        {"/field/:name", field},
        {"/moved", moved},
        {"/hold", hold},
        {"/half", half},
        {"/cut", cut},
        {"/*", target},
    };
    oklo_http_server *server;
    oklo_http_server_options options = {.listen.host = test_format("127.0.0.%u", number)};
    int error = oklo_http_server_create(&server, loop, &options);
    assert_ok(error == -EADDRNOTAVAIL ? oklo_http_server_create(&server, loop, NULL) : error);
    *site = (test_site){.observer = {.on_open = count_connection, .on_request = count_request}};
    oklo_http_server_observe(server, &site->observer);
    oklo_address_format(oklo_http_server_address(server), site->address);
    for (size_t i = 0; i < COUNT(routes); i++)
        assert_ok(oklo_http_route(server, "GET", routes[i].pattern, routes[i].handler, site));
}

void test_site_release(test_site *site) {
    site->released = true;
    while (site->held)
        finish_held(site->waiting[--site->held]);
}
