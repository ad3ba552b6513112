#include "spares_private.h"

static void destroy(oklo_loop *loop, const oklo_spares *spares, void *spare) {
    OKLO_OR_DEFAULT(spares->destroy, oklo_loop_free)(loop, spare);
}

static void push(oklo_spares *spares, void *spare) {
    memcpy(spare, &spares->first, sizeof spares->first);
    spares->first = spare;
    spares->room--;
}

/* A list with no room is full, or else has never been used. */
static OKLO_NOINLINE void give_without_room(oklo_loop *loop, oklo_spares *spares, void *spare) {
    if (spares->first || !oklo_loop_keeps_spares(loop)) {
        destroy(loop, spares, spare);
        return;
    }
    spares->room = OKLO_OR_DEFAULT(spares->limit, 4096);
    push(spares, spare);
}

void oklo_spares_give(oklo_loop *loop, oklo_spares *spares, void *spare) {
    if (OKLO_LIKELY(spares->room))
        push(spares, spare);
    else
        give_without_room(loop, spares, spare);
}

void oklo_spares_free(oklo_loop *loop, oklo_spares *spares) {
    while (spares->first)
        destroy(loop, spares, oklo_spares_pop(spares));
}
