/* Statistics for an HTTP server; docs/observability.md lists them. */
#ifndef OKLO_HTTP_STATS_H
#define OKLO_HTTP_STATS_H

#include "../net/service/stats.h"
#include "server.h"

OKLO_BEGIN_DECLS

/* Measures the server's requests and connections, under a copy of `name`. Call it before the loop
 * runs, with that loop's registry. What it allocates goes with the server.
 * Errors: -ENOMEM, -ECANCELED during teardown. */
int oklo_http_server_add_stats(oklo_http_server *server, oklo_stats *stats, const char *name);

OKLO_END_DECLS
#endif
