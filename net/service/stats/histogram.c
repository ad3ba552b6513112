#include "../histogram.h"

uint64_t oklo_histogram_middle(size_t bucket) {
    size_t shift = bucket < OKLO_HISTOGRAM_STEPS ? 0 : bucket / OKLO_HISTOGRAM_STEPS - 1;
    uint64_t least = (uint64_t)(bucket - shift * OKLO_HISTOGRAM_STEPS) << shift;
    return least + ((uint64_t)1 << shift) / 2;
}

uint64_t oklo_histogram_percentile(const oklo_histogram *histogram, double percent) {
    /* Shaved, so that rounding cannot make 99.9% of 1,000 more than 999. */
    double rank = (double)histogram->count * percent / 100 * (1 - 1e-15);
    uint64_t seen = 0;
    size_t last = 0;
    for (size_t i = 0; i < OKLO_HISTOGRAM_BUCKETS && (!seen || (double)seen < rank); i++) {
        seen += histogram->buckets[i];
        last = histogram->buckets[i] ? i : last;
    }
    return oklo_histogram_middle(last);
}
