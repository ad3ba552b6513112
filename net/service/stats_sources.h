/* Figures from services, pools and listeners; docs/observability.md lists them.
 *
 * `name` is copied, and labels the source's series; sources with one name add up. The registry must
 * be of the source's own loop. A series is allocated when its labels first occur.
 * Errors: -ENOMEM, -ECANCELED during teardown. */
#ifndef OKLO_NET_SERVICE_STATS_SOURCES_H
#define OKLO_NET_SERVICE_STATS_SOURCES_H

#include "../pool.h"
#include "service.h"
#include "stats.h"

OKLO_BEGIN_DECLS

/* A filter that measures calls. It also reports the service's status, and the tallies of the
 * services inside it, as far as the next filter like itself. So add one round each endpoint and one
 * round the whole stack. With a NULL `name` it takes the service's. */
int oklo_service_add_stats(oklo_service **service, oklo_stats *stats, const char *name);

/* Measures the pool for as long as that lasts. Also: -EBUSY if it is measured already. */
int oklo_pool_add_stats(oklo_pool *pool, oklo_stats *stats, const char *name);

/* For a server of any protocol, which tells it of each connection. */
typedef struct oklo_listener_meter oklo_listener_meter;

typedef struct oklo_connection_totals {
    oklo_time opened_at;
    uint64_t requests, bytes_received, bytes_sent;
} oklo_connection_totals;

/* Call `opened` and `closed` once for each connection. `reason` is 0 or why it ended. */
int oklo_listener_meter_create(oklo_listener_meter **meter, oklo_stats *stats, const char *name);
void oklo_listener_meter_opened(oklo_listener_meter *meter);
void oklo_listener_meter_closed(oklo_listener_meter *meter, const oklo_connection_totals *totals,
                                int reason);

/* The loop's teardown does so too. NULL is ignored. */
void oklo_listener_meter_destroy(oklo_listener_meter *meter);

OKLO_END_DECLS
#endif
