/* gateway's command line. */
#ifndef OKLO_HTTP_PROGRAMS_GATEWAY_SETTINGS_H
#define OKLO_HTTP_PROGRAMS_GATEWAY_SETTINGS_H

#include "../support/observing.h"
#include "../support/tls.h"

#include <oklo/http/client.h>
#include <oklo/http/server.h>

enum { MAX_BACKENDS = 256 };

typedef struct settings {
    oklo_http_server_options server;
    oklo_http_client_options client;
    const char *backends[MAX_BACKENDS];
    size_t backend_count;
    bool has_secure_backend;
    oklo_time timeout;
    tls_settings tls;
    observing_settings observing;
} settings;

/* It exits after --help and on bad usage. */
settings read_settings(int argc, char **argv);

#endif
