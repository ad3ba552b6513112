/* What every source of figures needs: series found on demand, tallies, and causes. */
#include "stats_private.h"

static OKLO_NOINLINE void find(oklo_source *source, oklo_series **series, const oklo_metric *metric,
                               const char *label) {
    const char *labels[OKLO_MOST_LABELS] = {source->name, label};
    oklo_stats_find(series, source->stats, metric, labels);
}

void oklo_source_record(oklo_source *source, oklo_series **series, const oklo_metric *metric,
                        const char *label, uint64_t value) {
    if (!*series)
        find(source, series, metric, label);
    oklo_stats_record(source->stats, *series, (int64_t)value);
}

/* ---- Tallies ---- */

typedef struct series_share {
    const oklo_metric *metric;
    const char *label;
    oklo_series *series;
    uint64_t recorded, tallied; /* `tallied` is 0 between probes. */
} series_share;

static series_share *share_at(const oklo_source *source, size_t index) {
    series_share *shares = (void *)source->shares.data;
    return index < source->shares.size / sizeof *shares ? &shares[index] : NULL;
}

static void add_tally(oklo_tallies *tallies, const oklo_metric *metric, const char *label,
                      uint64_t value) {
    oklo_source *source = OKLO_CONTAINER_OF(tallies, oklo_source, tallies);
    series_share *share;
    for (size_t i = 0; (share = share_at(source, i)); i++) {
        if (share->metric == metric && share->label == label) {
            share->tallied =
                metric->is_moment ? OKLO_MAX(share->tallied, value) : share->tallied + value;
            return;
        }
    }
    series_share added = {.metric = metric, .label = label, .tallied = value};
    if (oklo_buffer_append(source->loop, &source->shares, &added, sizeof added))
        oklo_stats_record(source->stats, NULL, 1);
}

/* Totals and levels add up with other sources' shares. A moment replaces what is there. */
static void record_share(oklo_source *source, series_share *share, uint64_t value) {
    if (!share->series)
        find(source, &share->series, share->metric, share->label);
    if (share->metric->is_moment)
        oklo_stats_set(source->stats, share->series, (int64_t)value);
    else
        oklo_stats_record(source->stats, share->series, (int64_t)(value - share->recorded));
}

/* Records each figure that has moved. The last time, every level falls to 0. */
static void record_tallies(oklo_source *source, bool is_last) {
    source->tally(source, &source->tallies);
    series_share *share;
    for (size_t i = 0; (share = share_at(source, i)); i++) {
        uint64_t value = is_last && !share->metric->is_moment ? 0 : share->tallied;
        if (share->metric->kind != OKLO_GAUGE)
            value = OKLO_MAX(share->tallied, share->recorded);
        if (!share->series || value != share->recorded)
            record_share(source, share, value);
        share->recorded = share->series ? value : 0;
        share->tallied = 0;
    }
}

static void on_probe(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    record_tallies(OKLO_CONTAINER_OF(task, oklo_source, probe), false);
}

void oklo_source_start(oklo_source *source, oklo_stats *stats, const char *name,
                       oklo_source_tally *tally) {
    source->stats = oklo_stats_hold(stats);
    source->loop = stats->loop;
    source->tally = tally;
    source->tallies.add = add_tally;
    oklo_label_copy(source->name, name);
    oklo_stats_probe(stats, &source->probe, on_probe);
    record_tallies(source, false);
}

void oklo_source_stop(oklo_source *source) {
    /* In a teardown what it looks at may be gone, and a receiver must not be called. */
    if (!oklo_loop_is_closing(source->loop))
        record_tallies(source, true);
    oklo_task_stop(&source->probe);
    oklo_buffer_free(source->loop, &source->shares);
    oklo_stats_release(source->stats);
}

/* ---- Causes ---- */

enum { MAX_ERRORS_OF_A_CAUSE = 14 };

static const struct {
    const char *name;
    int errors[MAX_ERRORS_OF_A_CAUSE];
} causes[] = {
    {"success", {0}},
    {"reply", {OKLO_EREMOTE, OKLO_EPROXY, OKLO_EREDIRECTS}},
    {"cancelled", {-ECANCELED}},
    {"timeout",
     {OKLO_EDEADLINE, OKLO_ERESPONSE_TIMEOUT, OKLO_EREAD_TIMEOUT, OKLO_EWRITE_TIMEOUT, -ETIMEDOUT}},
    {"resolve", {OKLO_ENONAME, OKLO_ERESOLVE, OKLO_EADDRESS}},
    {"connect",
     {-ECONNREFUSED, OKLO_ECONNECT_TIMEOUT, -EHOSTUNREACH, -ENETUNREACH, -EADDRNOTAVAIL, -ENOENT}},
    {"closed", {OKLO_ECLOSED, OKLO_ETRUNCATED, -ECONNRESET, -ECONNABORTED, -EPIPE}},
    {"transport",
     {OKLO_ETRANSPORT, OKLO_ENO_TRANSPORT, OKLO_ECERTIFICATE, OKLO_ECERTIFICATE_ISSUER,
      OKLO_ECERTIFICATE_EXPIRED, OKLO_ECERTIFICATE_NAME, OKLO_ECERTIFICATE_REFUSED}},
    {"protocol",
     {OKLO_EREQUEST_LINE, OKLO_ESTATUS_LINE, OKLO_EVERSION, OKLO_EFIELD, OKLO_EHOST_FIELD,
      OKLO_ECONTENT_LENGTH, OKLO_EFRAMING, OKLO_ECODING, OKLO_ECHUNK, OKLO_EEXPECTATION,
      OKLO_EBODY_LENGTH, OKLO_EESCAPE, OKLO_EFRAME, OKLO_EKEY}},
    {"too_large",
     {OKLO_ELINE_TOO_LONG, OKLO_EHEAD_TOO_LARGE, OKLO_EBODY_TOO_LARGE, OKLO_EFRAME_TOO_LARGE,
      OKLO_EURL_TOO_LONG}},
    {"overload", {OKLO_EQUEUE_FULL, -ENOMEM, -ENOBUFS, -EMFILE, -ENFILE}},
    {"unavailable", {OKLO_ENO_ENDPOINT, OKLO_ESHARD_UNAVAILABLE}},
    {"other", {0}},
};

_Static_assert(OKLO_COUNT(causes) == OKLO_CAUSES, "a source keeps a series for each cause");

/* 0 matches success first, so the zeroes that pad the other rows do no harm. */
size_t oklo_cause_of(int error) {
    for (size_t cause = 0; cause < OKLO_CAUSES; cause++)
        for (size_t i = 0; i < MAX_ERRORS_OF_A_CAUSE; i++)
            if (causes[cause].errors[i] == error)
                return cause;
    return OKLO_CAUSES - 1;
}

const char *oklo_cause_name(size_t cause) {
    return causes[cause].name;
}

void oklo_source_count(oklo_source *source, oklo_series *series[OKLO_CAUSES],
                       const oklo_metric *metric, int error) {
    size_t cause = oklo_cause_of(error);
    oklo_source_record(source, &series[cause], metric, causes[cause].name, 1);
}
