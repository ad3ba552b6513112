#include "report.h"

#include <inttypes.h>
#include <stdio.h>

enum { BAR_WIDTH = 40, MAX_ROWS = 10 };

typedef struct summary {
    double seconds, rate, min, average, median, tail, max;
} summary;

static double milliseconds(oklo_time duration) {
    return (double)duration / (double)OKLO_MILLISECOND;
}

static summary summarize(const results *run) {
    const latencies *all = &run->completed;
    double seconds = milliseconds(run->elapsed) / 1000;
    return (summary){
        .seconds = seconds,
        .rate = run->elapsed ? (double)all->histogram.count / seconds : 0,
        .min = milliseconds(all->min),
        .average = all->histogram.count
                       ? all->histogram.sum / (double)(all->histogram.count * OKLO_MILLISECOND)
                       : 0,
        .median = milliseconds(latency_percentile(all, 50)),
        .tail = milliseconds(latency_percentile(all, 99)),
        .max = milliseconds(all->max),
    };
}

/* The rows share out the buckets in use, so their scale is logarithmic. */
static void print_histogram(const latencies *all) {
    static const char bar[BAR_WIDTH + 1] = "########################################";
    size_t first = oklo_histogram_bucket(all->min), last = oklo_histogram_bucket(all->max);
    size_t step = (last - first) / MAX_ROWS + 1;
    for (size_t bucket = first; bucket <= last;) {
        uint64_t count = 0;
        for (size_t end = bucket + step; bucket < end && bucket <= last; bucket++)
            count += all->histogram.buckets[bucket];
        oklo_time bound =
            bucket > last ? all->max : latency_clamp(all, oklo_histogram_middle(bucket - 1));
        int width = (int)((count * BAR_WIDTH + all->histogram.count / 2) / all->histogram.count);
        printf("  to %9.3f ms %10" PRIu64 "%s%.*s\n", milliseconds(bound), count, width ? " " : "",
               width, bar);
    }
}

void report_text(const results *run) {
    summary figures = summarize(run);
    printf("requests      %" PRIu64 "\nerrors        %" PRIu64 "\n", run->completed.histogram.count,
           run->errors);
    printf("total time    %.3f s\nrequests/s    %.0f\n", figures.seconds, figures.rate);
    if (!run->completed.histogram.count)
        return;
    printf("latency (ms)  min %.3f  avg %.3f  p50 %.3f  p99 %.3f  max %.3f\n", figures.min,
           figures.average, figures.median, figures.tail, figures.max);
    print_histogram(&run->completed);
}

void report_json(const results *run) {
    summary figures = summarize(run);
    printf("{\"requests\":%" PRIu64 ",\"errors\":%" PRIu64 ",\"seconds\":%.6f,"
           "\"requests_per_second\":%.1f,\"min_ms\":%.6f,\"avg_ms\":%.6f,\"p50_ms\":%.6f,"
           "\"p99_ms\":%.6f,\"max_ms\":%.6f}\n",
           run->completed.histogram.count, run->errors, figures.seconds, figures.rate, figures.min,
           figures.average, figures.median, figures.tail, figures.max);
}
