/* The routes of demo-server. Each shows one way of answering. */
#ifndef OKLO_HTTP_PROGRAMS_DEMO_SERVER_ROUTES_H
#define OKLO_HTTP_PROGRAMS_DEMO_SERVER_ROUTES_H

#include <oklo/http/server.h>

int add_routes(oklo_http_server *server);

#endif
