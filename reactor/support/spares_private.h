/* A few freed blocks of one size, kept so that a warm path does not allocate. Zeroed, it is empty.
 *
 * Reuse would hide a stale pointer from a memory checker. So under one a loop keeps no spares: each
 * block is freed, and the checker poisons it, quarantines it and remembers who freed it. */
#ifndef OKLO_REACTOR_SUPPORT_SPARES_PRIVATE_H
#define OKLO_REACTOR_SUPPORT_SPARES_PRIVATE_H

#include "../resource_private.h"

#include <string.h>

enum { OKLO_MOST_SPARES = 4096 };

typedef struct oklo_spares {
    void *first; /* Each starts with a pointer to the next. */
    size_t count;
} oklo_spares;

static inline bool oklo_spares_have_room(const oklo_loop *loop, const oklo_spares *spares,
                                         size_t most) {
    return spares->count < most && oklo_loop_keeps_spares(loop);
}

/* These two are for objects that their owner makes and frees. NULL if there is none. */
static inline void *oklo_spares_pop(oklo_spares *spares) {
    void *block = spares->first;
    if (block) {
        memcpy(&spares->first, block, sizeof spares->first);
        spares->count--;
    }
    return block;
}

static inline void oklo_spares_push(oklo_spares *spares, void *block) {
    memcpy(block, &spares->first, sizeof spares->first);
    spares->first = block;
    spares->count++;
}

/* The block is not zeroed. NULL if there is no memory. */
static inline void *oklo_spares_take(oklo_loop *loop, oklo_spares *spares, size_t size) {
    return spares->first ? oklo_spares_pop(spares) : oklo_loop_reallocate(loop, NULL, size);
}

static inline void oklo_spares_give(oklo_loop *loop, oklo_spares *spares, void *block) {
    if (oklo_spares_have_room(loop, spares, OKLO_MOST_SPARES))
        oklo_spares_push(spares, block);
    else
        oklo_loop_free(loop, block);
}

static inline void oklo_spares_free(oklo_loop *loop, oklo_spares *spares) {
    while (spares->first)
        oklo_loop_free(loop, oklo_spares_pop(spares));
}

#endif
