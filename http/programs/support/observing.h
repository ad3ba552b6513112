/* --admin-port, --zipkin and --sample, the same way in every server. */
#ifndef OKLO_HTTP_PROGRAMS_SUPPORT_OBSERVING_H
#define OKLO_HTTP_PROGRAMS_SUPPORT_OBSERVING_H

#include "options.h"

#include <oklo/http/trace.h>
#include <oklo/http/zipkin.h>
#include <oklo/net/service/stats.h>
#include <oklo/net/service/trace_ring.h>

/* ---- The command line ---- */

#define OBSERVING_HELP                                                                             \
    "  --admin-port P       collect statistics and traces, and show them on 127.0.0.1:P\n"         \
    "  --zipkin URL         send traces to this collector, such as http://127.0.0.1:9411\n"        \
    "  --sample RATE        the share to trace, from 0 to 1; default 1 with --zipkin, else "       \
    "0.001\n"

typedef struct observing_settings {
    const char *program, *zipkin;
    double sample_rate; /* As in oklo_tracing_options. */
    bool has_admin;
    uint16_t admin_port;
} observing_settings;

/* For these three options, as 'a', 'z' and 's'. It exits if optarg is bad. */
void read_observing_option(const command_line *line, int option, observing_settings *chosen);

/* Call it after the last option. It exits if --sample would have no effect. */
void check_observing(const command_line *line, observing_settings *chosen);

/* ---- One loop's observers ---- */

/* Zeroed at first. What the settings do not ask for stays NULL. */
typedef struct observers {
    const observing_settings *chosen;
    oklo_loop *loop;
    oklo_stats *stats;
    oklo_tracing *tracing;
    oklo_zipkin *zipkin;
    oklo_http_server *admin;
    oklo_series *sent, *dropped;
    oklo_zipkin_counts reported;
    oklo_task probe;
    oklo_timer closing;
} observers;

/* Observes the loop and its server. Call it for every loop before any runs. They share one report
 * and one ring of traces, which is the first loop's: destroy that last. */
int start_observing(observers *self, oklo_loop *loop, oklo_http_server *server,
                    const observing_settings *chosen);

/* For one of the loops. Without --admin-port these do nothing. Closing waits until the other
 * loops have ended, so that the port answers through the whole of a drain. */
int open_admin(observers *self, bool (*is_healthy)(void *context), void *context);
void close_admin(observers *self);

/* Says on stdout where the server listens, and the admin port if there is one. */
void announce(const observers *self, const oklo_http_server *server);

/* Runs the loop to its end, sends the last spans, and says on stderr if any have been lost. */
int run_and_flush(const observers *self);

#endif
