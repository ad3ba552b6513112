/* What every source of figures needs: a name, a probe, series found on demand, and causes. */
#include "stats_private.h"

/* ---- Beginning and end ---- */

void oklo_source_start(oklo_stats_source *source, oklo_stats *stats, const char *name,
                       oklo_task_callback *probe) {
    source->stats = stats;
    oklo_label_copy(source->name, name);
    oklo_stats_probe(stats, &source->probe, probe);
    probe(stats->loop, &source->probe);
}

int oklo_source_allocate(oklo_stats_source **source, oklo_stats *stats, size_t size) {
    static const oklo_resource_type type = {.free = oklo_source_free};
    *source = NULL;
    if (oklo_loop_is_closing(stats->loop))
        return -ECANCELED;
    *source = oklo_loop_allocate(stats->loop, size);
    if (!*source)
        return -ENOMEM;
    (*source)->stats = stats;
    oklo_resource_attach(stats->loop, &(*source)->resource, &type);
    return 0;
}

void oklo_source_free(oklo_resource *resource) {
    oklo_stats_source *source = OKLO_CONTAINER_OF(resource, oklo_stats_source, resource);
    oklo_resource_detach(resource);
    oklo_task_stop(&source->probe);
    oklo_loop_free(source->stats->loop, source);
}

/* ---- Recording ---- */

static OKLO_NOINLINE void find(oklo_stats_source *source, oklo_series **series,
                               const oklo_metric *metric, const char *label) {
    oklo_stats_find(series, source->stats, metric, (const char *[]){source->name, label});
}

void oklo_source_record(oklo_stats_source *source, oklo_series **series, const oklo_metric *metric,
                        const char *label, uint64_t value) {
    if (!*series)
        find(source, series, metric, label);
    oklo_stats_record(source->stats, *series, (int64_t)value);
}

void oklo_source_follow(oklo_stats_source *source, oklo_share *share, const oklo_metric *metric,
                        const char *label, uint64_t value) {
    if (share->series && value == share->last)
        return;
    oklo_source_record(source, &share->series, metric, label, value - share->last);
    if (share->series)
        share->last = value;
}

void oklo_source_withdraw(oklo_stats_source *source, const oklo_share *shares, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (shares[i].last && shares[i].series->metric->kind == OKLO_GAUGE)
            oklo_stats_record(source->stats, shares[i].series, -(int64_t)shares[i].last);
}

/* ---- Causes ---- */

enum { MOST_ERRORS_OF_A_CAUSE = 14 };

static const struct {
    const char *name;
    int errors[MOST_ERRORS_OF_A_CAUSE];
} causes[OKLO_CAUSES] = {
    [OKLO_CAUSE_SUCCESS] = {"success", {0}},
    [OKLO_CAUSE_REPLY] = {"reply", {OKLO_EREMOTE, OKLO_EPROXY, OKLO_EREDIRECTS}},
    [OKLO_CAUSE_CANCELLED] = {"cancelled", {-ECANCELED}},
    [OKLO_CAUSE_TIMEOUT] = {"timeout",
                            {OKLO_EDEADLINE, OKLO_ERESPONSE_TIMEOUT, OKLO_EREAD_TIMEOUT,
                             OKLO_EWRITE_TIMEOUT, -ETIMEDOUT}},
    [OKLO_CAUSE_RESOLVE] = {"resolve", {OKLO_ENONAME, OKLO_ERESOLVE, OKLO_EADDRESS}},
    [OKLO_CAUSE_CONNECT] = {"connect",
                            {-ECONNREFUSED, OKLO_ECONNECT_TIMEOUT, -EHOSTUNREACH, -ENETUNREACH,
                             -EADDRNOTAVAIL}},
    [OKLO_CAUSE_CLOSED] = {"closed",
                           {OKLO_ECLOSED, OKLO_ETRUNCATED, -ECONNRESET, -ECONNABORTED, -EPIPE}},
    [OKLO_CAUSE_TRANSPORT] = {"transport",
                              {OKLO_ETRANSPORT, OKLO_ECERTIFICATE, OKLO_ENO_TRANSPORT}},
    [OKLO_CAUSE_PROTOCOL] = {"protocol",
                             {OKLO_EREQUEST_LINE, OKLO_ESTATUS_LINE, OKLO_EVERSION, OKLO_EFIELD,
                              OKLO_EHOST_FIELD, OKLO_ECONTENT_LENGTH, OKLO_EFRAMING, OKLO_ECODING,
                              OKLO_ECHUNK, OKLO_EEXPECTATION, OKLO_EBODY_LENGTH, OKLO_EESCAPE,
                              OKLO_EFRAME, OKLO_EKEY}},
    [OKLO_CAUSE_TOO_LARGE] = {"too_large",
                              {OKLO_ELINE_TOO_LONG, OKLO_EHEAD_TOO_LARGE, OKLO_EBODY_TOO_LARGE,
                               OKLO_EFRAME_TOO_LARGE, OKLO_EURL_TOO_LONG}},
    [OKLO_CAUSE_OVERLOAD] = {"overload", {OKLO_EQUEUE_FULL, -ENOMEM, -ENOBUFS, -EMFILE, -ENFILE}},
    [OKLO_CAUSE_UNAVAILABLE] = {"unavailable", {OKLO_ENO_ENDPOINT, OKLO_ESHARD_UNAVAILABLE}},
    [OKLO_CAUSE_OTHER] = {"other", {0}},
};

/* 0 matches success first, so the zeroes that pad the other rows do no harm. */
oklo_cause oklo_cause_of(int error) {
    for (oklo_cause cause = OKLO_CAUSE_SUCCESS; cause < OKLO_CAUSE_OTHER; cause++)
        for (size_t i = 0; i < MOST_ERRORS_OF_A_CAUSE; i++)
            if (causes[cause].errors[i] == error)
                return cause;
    return OKLO_CAUSE_OTHER;
}

void oklo_source_count(oklo_stats_source *source, oklo_series *series[OKLO_CAUSES],
                       const oklo_metric *metric, oklo_cause cause) {
    oklo_source_record(source, &series[cause], metric, causes[cause].name, 1);
}
