/* The inside of a registry, and what the library's own sources of figures share.
 *
 * Only a registry's loop writes its figures, so a relaxed load and store do for an increment, and
 * other threads may read them at any time. The group's lock guards nothing but its membership. */
#ifndef OKLO_NET_SERVICE_STATS_STATS_PRIVATE_H
#define OKLO_NET_SERVICE_STATS_STATS_PRIVATE_H

#include "../../../reactor/resource_private.h"
#include "../../../reactor/support/table_private.h"
#include "../report.h"

#include <stdatomic.h>

#define OKLO_PEEK(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define OKLO_BUMP(atomic, amount)                                                                  \
    atomic_store_explicit(&(atomic), OKLO_PEEK(atomic) + (amount), memory_order_relaxed)

typedef struct oklo_series_cell {
    oklo_table_entry entry;
    struct oklo_series_cell *older;
    oklo_series series;
    /* Next to each other, so that recording touches few cache lines. */
    oklo_metric_kind kind;
    _Atomic uint64_t value;
    _Atomic double sum;
    _Atomic uint64_t buckets[]; /* A histogram's only. */
} oklo_series_cell;

/* What one source has put into a series that others may add to. It starts zeroed. */
typedef struct oklo_share {
    oklo_series *series;
    uint64_t last;
} oklo_share;

typedef struct oklo_loop_meter {
    oklo_timer tick;
    oklo_time busy;
    bool has_turn; /* The loop's turn_length is yet to be recorded. */
    oklo_task after_wait, probe;
    oklo_series *turns, *lag, *busy_total, *collecting;
} oklo_loop_meter;

struct oklo_stats {
    atomic_bool off;
    oklo_stats_receiver receiver;
    oklo_loop *loop;
    oklo_series *dropped;
    oklo_loop_meter meter;
    oklo_resource resource;
    oklo_table table;
    size_t max_series;
    _Atomic(oklo_series_cell *) newest;
    oklo_link probes;
    oklo_stats_group *group, own_group;
    oklo_stats *next_in_group;
};

static inline bool oklo_stats_is_off(const oklo_stats *stats) {
    return OKLO_PEEK(stats->off);
}

/* A fresh reading, since oklo_loop_now stands still during a turn and would hide a handler that
 * blocks. It does not update oklo_loop_now, so a request that is timed from that includes its wait
 * behind the others of its turn. */
static inline oklo_time oklo_stats_clock(const oklo_stats *stats) {
    return oklo_loop_peek_clock(stats->loop);
}

/* Both write into zeroed labels, and take NULL for an empty value. */
void oklo_label_copy(char label[OKLO_LABEL_SIZE], const char *value);
void oklo_series_label(oklo_series *series, const char *const *labels);

void oklo_stats_run_probes(oklo_stats *stats);

/* stats_loop.c */
int oklo_loop_meter_start(oklo_stats *stats);
void oklo_loop_meter_stop(oklo_stats *stats);

/* report_snapshot.c. Appending needs a zeroed place in `figures`, and gives NULL for -ENOMEM. */
oklo_figure *oklo_snapshot_append(oklo_snapshot *snapshot, const oklo_series *series);
const oklo_figure *oklo_snapshot_match(const oklo_snapshot *snapshot, const oklo_series *series);

/* ---- Sources, in stats_sources.c ----
 * They find each series when it is first needed, so a shortage costs figures and never a call. */

typedef struct oklo_stats_source {
    oklo_stats *stats;
    oklo_task probe;
    oklo_resource resource;
    char name[OKLO_LABEL_SIZE]; /* The first label of each of its series. */
} oklo_stats_source;

/* Starts the probe, and runs it once so that the series are there from the start. */
void oklo_source_start(oklo_stats_source *source, oklo_stats *stats, const char *name,
                       oklo_task_callback *probe);

/* Allocates a zeroed block that begins with a source, for the loop's teardown or oklo_source_free.
 * Errors: -ENOMEM, -ECANCELED during teardown. */
int oklo_source_allocate(oklo_stats_source **source, oklo_stats *stats, size_t size);
void oklo_source_free(oklo_resource *resource);

/* In these, `label` is the second label's value, if the metric has one. */
void oklo_source_record(oklo_stats_source *source, oklo_series **series, const oklo_metric *metric,
                        const char *label, uint64_t value);

/* Records how far a total or a level has moved since the last call. */
void oklo_source_follow(oklo_stats_source *source, oklo_share *share, const oklo_metric *metric,
                        const char *label, uint64_t value);

/* Takes back what the source has added to gauges. */
void oklo_source_withdraw(oklo_stats_source *source, const oklo_share *shares, size_t count);

typedef enum oklo_cause {
    OKLO_CAUSE_SUCCESS,
    OKLO_CAUSE_REPLY,
    OKLO_CAUSE_CANCELLED,
    OKLO_CAUSE_TIMEOUT,
    OKLO_CAUSE_RESOLVE,
    OKLO_CAUSE_CONNECT,
    OKLO_CAUSE_CLOSED,
    OKLO_CAUSE_TRANSPORT,
    OKLO_CAUSE_PROTOCOL,
    OKLO_CAUSE_TOO_LARGE,
    OKLO_CAUSE_OVERLOAD,
    OKLO_CAUSE_UNAVAILABLE,
    OKLO_CAUSE_OTHER,
    OKLO_CAUSES
} oklo_cause;

oklo_cause oklo_cause_of(int error);

/* Adds one to the counter for that cause. */
void oklo_source_count(oklo_stats_source *source, oklo_series *series[OKLO_CAUSES],
                       const oklo_metric *metric, oklo_cause cause);

#endif
