/* The reporter: a timer that takes a snapshot, and subtracts the one before. */
#include "../report.h"
#include "stats_private.h"

struct oklo_reporter {
    oklo_resource resource;
    oklo_stats *stats;
    oklo_timer timer;
    oklo_snapshot last;
    oklo_report_callback *callback;
    void *context;
    bool in_callback, destroyed;
};

/* A sum falls when a loop leaves the group, which must not pass for a huge rise. */
static uint64_t rise(uint64_t now, uint64_t before) {
    return now > before ? now - before : 0;
}

static void subtract(oklo_figure *change, const oklo_figure *now, const oklo_figure *before) {
    oklo_histogram *histogram = change->histogram;
    bool is_new = !before || before->series.metric != now->series.metric;
    change->value = now->value;
    if (!is_new && now->series.metric->kind == OKLO_COUNTER)
        change->value = (int64_t)rise((uint64_t)now->value, (uint64_t)before->value);
    if (!histogram)
        return;
    histogram->sum = OKLO_MAX(now->histogram->sum - (is_new ? 0 : before->histogram->sum), 0);
    for (size_t i = 0; i < OKLO_HISTOGRAM_BUCKETS; i++) {
        histogram->buckets[i] =
            rise(now->histogram->buckets[i], is_new ? 0 : before->histogram->buckets[i]);
        histogram->count += histogram->buckets[i];
    }
}

static int take_difference(oklo_snapshot *recent, const oklo_snapshot *total,
                           const oklo_snapshot *last) {
    *recent = *total;
    recent->count = 0;
    recent->figures = oklo_loop_allocate(total->loop, total->count * sizeof(oklo_figure));
    if (!recent->figures)
        return -ENOMEM;
    for (size_t i = 0; i < total->count; i++) {
        const oklo_figure *now = &total->figures[i];
        oklo_figure *change = oklo_snapshot_append(recent, &now->series);
        if (!change)
            return -ENOMEM;
        subtract(change, now, oklo_snapshot_match(last, &now->series));
    }
    return 0;
}

static void free_reporter(oklo_resource *resource) {
    oklo_reporter *reporter = OKLO_CONTAINER_OF(resource, oklo_reporter, resource);
    oklo_stats *stats = reporter->stats;
    oklo_resource_detach(resource);
    oklo_timer_stop(stats->loop, &reporter->timer);
    oklo_snapshot_free(&reporter->last);
    oklo_loop_free(stats->loop, reporter);
    oklo_stats_release(stats);
}

static void report(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    oklo_reporter *reporter = OKLO_CONTAINER_OF(timer, oklo_reporter, timer);
    oklo_snapshot total, recent = {0};
    reporter->in_callback = true;
    if (oklo_snapshot_take(&total, reporter->stats) ||
        take_difference(&recent, &total, &reporter->last) || reporter->destroyed) {
        oklo_snapshot_free(&total);
    } else {
        oklo_snapshot_free(&reporter->last);
        reporter->last = total;
        reporter->callback(reporter, &total, &recent, reporter->context);
    }
    oklo_snapshot_free(&recent);
    reporter->in_callback = false;
    if (reporter->destroyed)
        free_reporter(&reporter->resource);
}

int oklo_reporter_create(oklo_reporter **result, oklo_stats *stats, oklo_time interval,
                         oklo_report_callback *callback, void *context) {
    static const oklo_resource_type type = {.free = free_reporter};
    oklo_loop *loop = stats->loop;
    if (result)
        *result = NULL;
    if (oklo_loop_is_closing(loop))
        return -ECANCELED;
    oklo_reporter *reporter = oklo_loop_allocate(loop, sizeof *reporter);
    if (!reporter)
        return -ENOMEM;
    *reporter =
        (oklo_reporter){.stats = oklo_stats_hold(stats), .callback = callback, .context = context};
    oklo_resource_attach(loop, &reporter->resource, &type);
    oklo_timer_set_background(loop, &reporter->timer, true);
    oklo_timer_repeat(loop, &reporter->timer, OKLO_OR_DEFAULT(interval, 60 * OKLO_SECOND), report);
    if (result)
        *result = reporter;
    return 0;
}

void oklo_reporter_destroy(oklo_reporter *reporter) {
    if (reporter && reporter->in_callback)
        reporter->destroyed = true;
    else if (reporter)
        free_reporter(&reporter->resource);
}
