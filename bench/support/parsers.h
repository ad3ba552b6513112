/* The workload for parsers. */
#ifndef OKLO_BENCH_SUPPORT_PARSERS_H
#define OKLO_BENCH_SUPPORT_PARSERS_H

#include "common.h"

enum { MAX_FIELDS = 128 };

/* Times `parse`, which returns whether it took the whole head, on the contents of a file. */
void time_parser(bool (*parse)(const char *head, size_t size), const char *path, double seconds);

#endif
