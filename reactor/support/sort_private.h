/* Sorting in place. qsort may call malloc, and all memory must come from the loop's allocator. */
#ifndef OKLO_REACTOR_SUPPORT_SORT_PRIVATE_H
#define OKLO_REACTOR_SUPPORT_SORT_PRIVATE_H

#include <stddef.h>

typedef int oklo_comparison(const void *a, const void *b);

/* As qsort. It is a heapsort, so no input takes longer than n log n. */
void oklo_sort(void *items, size_t count, size_t size, oklo_comparison *compare);

#endif
