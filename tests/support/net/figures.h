/* One registry under test, and what a snapshot of it says. */
#ifndef OKLO_TESTS_SUPPORT_NET_FIGURES_H
#define OKLO_TESTS_SUPPORT_NET_FIGURES_H

#include "../test.h"

#include <oklo/net/service/report.h>

/* Quotes, markup, a new line and invalid UTF-8; then that as a label. */
#define HOSTILE "a\"} 1\n\\<b>\xff"
#define HOSTILE_LABEL "a\"} 1%0A\\<b>%FF"

#define LABELS(...) ((const char *const[OKLO_MOST_LABELS]){__VA_ARGS__})

extern oklo_stats *stats;

/* `options` may be NULL. */
void figures_start(const oklo_stats_options *options);

typedef struct figure_summary {
    bool exists;
    int64_t value; /* For a histogram, its count. */
    uint64_t sum, max;
} figure_summary;

figure_summary figure_of(const char *name, const char *const *labels);

/* The arguments after `name` are the labels' values, or NULL. */
#define assert_figure(expected, name, ...)                                                         \
    do {                                                                                           \
        figure_summary summary = figure_of(name, LABELS(__VA_ARGS__));                             \
        ck_assert_msg(summary.exists, "no series of %s has those labels", name);                   \
        ck_assert_int_eq(summary.value, expected);                                                 \
    } while (0)

#endif
