/* Freed objects of one kind, kept so that a warm path does not allocate. Zeroed, it is an empty
 * list of plain blocks.
 *
 * The list knows an object by the address of a pointer's worth of it, which it overwrites: the
 * start of a plain block, or a member set aside in an object whose contents must survive.
 *
 * Reuse would hide a stale pointer from a memory checker, so under one a loop keeps no spares. */
#ifndef OKLO_REACTOR_SUPPORT_SPARES_PRIVATE_H
#define OKLO_REACTOR_SUPPORT_SPARES_PRIVATE_H

#include "../resource_private.h"

#include <string.h>

typedef struct oklo_spares {
    size_t limit;                                  /* Default 4,096. */
    void (*destroy)(oklo_loop *loop, void *spare); /* Default oklo_loop_free. */
    void *first;
    size_t room; /* How many more it may keep. It is 0 until the first is given. */
} oklo_spares;

/* NULL if there is none. */
static inline void *oklo_spares_pop(oklo_spares *spares) {
    void *spare = spares->first;
    if (spare) {
        memcpy(&spares->first, spare, sizeof spares->first);
        spares->room++;
    }
    return spare;
}

/* A plain block, spare or new, that is not zeroed. NULL if there is no memory. */
static inline void *oklo_spares_take(oklo_loop *loop, oklo_spares *spares, size_t size) {
    return spares->first ? oklo_spares_pop(spares) : oklo_loop_reallocate(loop, NULL, size);
}

/* Keeps it if there is room, and otherwise destroys it. */
void oklo_spares_give(oklo_loop *loop, oklo_spares *spares, void *spare);

void oklo_spares_free(oklo_loop *loop, oklo_spares *spares);

#endif
