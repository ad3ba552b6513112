/* Usage: feature-server PORT ROUTES [CERTIFICATE KEY]. What rows need and demo-server lacks:
 *
 *   GET /areaN/:id/items   one of ROUTES such routes
 *   GET /whole/SIZE        a body given in one call
 *   POST /whole            a body taken whole
 *   POST /streamed         a body taken piece by piece
 *   POST /multipart        a form taken piece by piece */
#include "../../http/programs/support/tls.h"
#include "../support/common.h"

#include <oklo/http/multipart.h>
#include <oklo/http/server.h>
#include <stdio.h>

enum { MAX_BODY = 1 << 30 };

static void hello(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond(request, 200, "text/plain", GREETING, sizeof GREETING - 1);
}

static void give_whole(oklo_http_request *request, void *context) {
    (void)context;
    static char body[MAX_BODY];
    static uint64_t filled;
    char text[16];
    uint64_t size = 0;
    require(oklo_http_parameter(request, "size", text, sizeof text) > 0 &&
                !oklo_slice_to_number(oklo_slice_of(text), &size) && size <= sizeof body,
            "a size");
    if (filled < size) { /* Untouched pages would all be the same cached one. */
        memset(body, 'x', size);
        filled = size;
    }
    oklo_http_respond(request, 200, "text/plain", body, size);
}

static void skip_piece(oklo_http_request *request, oklo_slice piece, void *context) {
    (void)request, (void)piece, (void)context;
}

static void on_abort(oklo_http_request *request, int reason, void *context) {
    (void)reason, (void)context;
    oklo_http_abort(request);
}

static void take_streamed(oklo_http_request *request, void *context) {
    static const oklo_http_events events = {
        .on_body = skip_piece, .on_body_end = hello, .on_abort = on_abort};
    oklo_http_set_events(request, &events, context);
}

static void on_form_end(oklo_http_request *request, int error, void *context) {
    if (error)
        oklo_http_respond_text(request, 400, NULL);
    else
        hello(request, context);
}

static void take_multipart(oklo_http_request *request, void *context) {
    static const oklo_multipart_handler form = {.on_data = skip_piece, .on_end = on_form_end};
    require(!oklo_http_read_multipart(request, &form, context), "a form");
}

int main(int argc, char **argv) {
    require(argc == 3 || argc == 5, "PORT ROUTES [CERTIFICATE KEY]");
    oklo_http_server_options options = {.listen.port = (uint16_t)number_from(argv[1]),
                                        .max_body = MAX_BODY};
    if (argc == 5)
        options.listen.transport =
            open_server_tls("feature-server", &(tls_files){.certificate = argv[3], .key = argv[4]});
    oklo_loop *loop;
    oklo_http_server *server;
    require(!oklo_loop_create(&loop, NULL) && !oklo_http_server_create(&server, loop, &options) &&
                !oklo_http_route(server, "GET", "/whole/:size", give_whole, NULL) &&
                !oklo_http_route(server, "POST", "/whole", hello, NULL) &&
                !oklo_http_route_stream(server, "POST", "/streamed", take_streamed, NULL) &&
                !oklo_http_route_stream(server, "POST", "/multipart", take_multipart, NULL),
            "a server");
    for (int i = (int)number_from(argv[2]); i--;) {
        char pattern[32];
        snprintf(pattern, sizeof pattern, "/area%04d/:id/items", i);
        require(!oklo_http_route(server, "GET", pattern, hello, NULL), "a route");
    }
    return oklo_loop_run(loop) != 0;
}
