/* Latencies in the library's histogram, with the exact extremes. */
#ifndef OKLO_BENCH_HTTPBENCH_LATENCY_H
#define OKLO_BENCH_HTTPBENCH_LATENCY_H

#include <oklo/net/service/histogram.h>
#include <oklo/reactor/loop.h>

/* Zeroed, it is empty. */
typedef struct latencies {
    oklo_time min, max;
    oklo_histogram histogram;
} latencies;

static inline void latency_record(latencies *all, oklo_time latency) {
    if (!all->histogram.count++ || latency < all->min)
        all->min = latency;
    if (latency > all->max)
        all->max = latency;
    all->histogram.sum += (double)latency;
    all->histogram.buckets[oklo_histogram_bucket(latency)]++;
}

/* The middle of a bucket may lie beyond everything in it. */
static inline oklo_time latency_clamp(const latencies *all, oklo_time middle) {
    if (middle < all->min)
        return all->min;
    return middle > all->max ? all->max : middle;
}

static inline oklo_time latency_percentile(const latencies *all, double percent) {
    return latency_clamp(all, oklo_histogram_percentile(&all->histogram, percent));
}

#endif
