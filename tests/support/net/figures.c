#include "figures.h"

oklo_stats *stats;

void figures_start(const oklo_stats_options *options) {
    assert_ok(oklo_stats_create(&stats, loop, options));
}

figure_summary figure_of(const char *name, const char *const *labels) {
    oklo_snapshot snapshot;
    assert_ok(oklo_snapshot_take(&snapshot, stats));
    const oklo_figure *figure = oklo_snapshot_find(&snapshot, name, labels);
    figure_summary summary = {.exists = figure, .value = figure ? figure->value : 0};
    if (figure && figure->histogram) {
        summary.value = (int64_t)figure->histogram->count;
        summary.sum = (uint64_t)figure->histogram->sum;
        summary.max = oklo_histogram_percentile(figure->histogram, 100);
    }
    oklo_snapshot_free(&snapshot);
    return summary;
}
