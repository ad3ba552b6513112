#include "sort_private.h"

static void swap(char *a, char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        char byte = a[i];
        a[i] = b[i];
        b[i] = byte;
    }
}

/* Moves the item at `parent` down the heap until no child of it is greater. */
static void sink(char *heap, size_t count, size_t size, oklo_comparison *compare, size_t parent) {
    for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
        if (child + 1 < count && compare(heap + child * size, heap + (child + 1) * size) < 0)
            child++;
        if (compare(heap + parent * size, heap + child * size) >= 0)
            return;
        swap(heap + parent * size, heap + child * size, size);
    }
}

void oklo_sort(void *items, size_t count, size_t size, oklo_comparison *compare) {
    char *heap = items;
    for (size_t parent = count / 2; parent--;)
        sink(heap, count, size, compare, parent);
    while (count-- > 1) {
        swap(heap, heap + count * size, size);
        sink(heap, count, size, compare, 0);
    }
}
