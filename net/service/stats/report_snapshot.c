/* Snapshots: sort every loop's series together, and add up those that are the same. */
#include "../report.h"

#include "stats_private.h"

#include <stdlib.h>
#include <time.h>

static int compare_series(const oklo_series *a, const oklo_series *b) {
    int order = strcmp(a->metric->name, b->metric->name);
    return order ? order : memcmp(a->labels, b->labels, sizeof a->labels);
}

static int compare_cells(const void *a, const void *b) {
    return compare_series(&(*(const oklo_series_cell *const *)a)->series,
                          &(*(const oklo_series_cell *const *)b)->series);
}

static int list_cells(oklo_loop *loop, oklo_buffer *list, const oklo_stats_group *group) {
    for (oklo_stats *member = group->first; member; member = member->next_in_group) {
        const oklo_series_cell *cell = atomic_load_explicit(&member->newest, memory_order_acquire);
        for (; cell; cell = cell->older)
            if (oklo_buffer_append(loop, list, &cell, sizeof cell))
                return -ENOMEM;
    }
    return 0;
}

/* The count comes from the buckets, so that the two agree whatever is being recorded. */
static void add_cell(oklo_figure *figure, const oklo_series_cell *cell) {
    oklo_histogram *histogram = figure->histogram;
    uint64_t others = (uint64_t)figure->value;
    uint64_t own = OKLO_READ(cell->value);
    figure->value =
        (int64_t)(cell->series.metric->is_moment ? OKLO_MAX(others, own) : others + own);
    if (!histogram)
        return;
    histogram->sum += OKLO_READ(cell->sum);
    for (size_t i = 0; i < OKLO_HISTOGRAM_BUCKETS; i++) {
        uint64_t count = OKLO_READ(cell->buckets[i]);
        histogram->buckets[i] += count;
        histogram->count += count;
    }
}

oklo_figure *oklo_snapshot_append(oklo_snapshot *snapshot, const oklo_series *series) {
    oklo_figure *figure = &snapshot->figures[snapshot->count++];
    figure->series.metric = series->metric; /* Not the handle, which its own thread may write. */
    memcpy(figure->series.labels, series->labels, sizeof series->labels);
    if (series->metric->kind != OKLO_HISTOGRAM)
        return figure;
    figure->histogram = oklo_loop_allocate(snapshot->loop, sizeof *figure->histogram);
    return figure->histogram ? figure : NULL;
}

static int add_up(oklo_snapshot *snapshot, oklo_series_cell **cells, size_t count) {
    qsort(cells, count, sizeof *cells, compare_cells);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++)
        distinct += compare_cells(&cells[i - 1], &cells[i]) != 0;
    snapshot->figures = oklo_loop_allocate(snapshot->loop, distinct * sizeof(oklo_figure));
    oklo_figure *figure = snapshot->figures;
    for (size_t i = 0; figure && i < count; i++) {
        const oklo_series *series = &cells[i]->series;
        /* A registry refuses a second metric with one name, but two loops may each have one. */
        if (i && series->metric != figure->series.metric &&
            strcmp(series->metric->name, figure->series.metric->name) == 0)
            continue;
        if (!i || compare_series(series, &figure->series) != 0)
            figure = oklo_snapshot_append(snapshot, series);
        OKLO_IF_LOCKING(pthread_mutex_lock(&cells[i]->lock));
        if (figure)
            add_cell(figure, cells[i]);
        OKLO_IF_LOCKING(pthread_mutex_unlock(&cells[i]->lock));
    }
    return figure ? 0 : -ENOMEM;
}

int oklo_snapshot_take(oklo_snapshot *snapshot, oklo_stats *stats) {
    oklo_loop *loop = stats->loop;
    if (!oklo_loop_is_closing(loop)) /* What probes look at may be gone by then. */
        oklo_stats_run_probes(stats);
    struct timespec date;
    clock_gettime(CLOCK_REALTIME, &date);
    *snapshot =
        (oklo_snapshot){.loop = loop,
                        .date = (oklo_time)date.tv_sec * OKLO_SECOND + (oklo_time)date.tv_nsec,
                        .taken_at = oklo_loop_peek_clock(loop),
                        .collecting = oklo_stats_is_on(stats)};
    oklo_buffer list = {0};
    pthread_mutex_lock(&stats->group->lock);
    int error = list_cells(loop, &list, stats->group);
    if (!error && list.size)
        error = add_up(snapshot, (void *)list.data, list.size / sizeof(oklo_series_cell *));
    pthread_mutex_unlock(&stats->group->lock);
    oklo_buffer_free(loop, &list);
    if (error)
        oklo_snapshot_free(snapshot);
    return error;
}

void oklo_snapshot_free(oklo_snapshot *snapshot) {
    while (snapshot->count)
        oklo_loop_free(snapshot->loop, snapshot->figures[--snapshot->count].histogram);
    oklo_loop_free(snapshot->loop, snapshot->figures);
    snapshot->figures = NULL;
}

static int compare_with_figure(const void *series, const void *figure) {
    return compare_series(series, &((const oklo_figure *)figure)->series);
}

const oklo_figure *oklo_snapshot_match(const oklo_snapshot *snapshot, const oklo_series *series) {
    if (!snapshot->count)
        return NULL;
    return bsearch(series, snapshot->figures, snapshot->count, sizeof(oklo_figure),
                   compare_with_figure);
}

const oklo_figure *oklo_snapshot_find(const oklo_snapshot *snapshot, const char *name,
                                      const char *const *labels) {
    for (size_t i = 0; i < snapshot->count; i++) {
        oklo_series wanted = {.metric = snapshot->figures[i].series.metric};
        if (strcmp(wanted.metric->name, name) == 0) {
            oklo_series_label(&wanted, labels);
            return oklo_snapshot_match(snapshot, &wanted);
        }
    }
    return NULL;
}
