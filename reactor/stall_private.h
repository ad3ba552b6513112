/* What keeps a busy or slow loop from timing out healthy peers. The pattern needs none of it.
 *
 * A turn also fires only the timers that were due when it woke. A timeout that has fallen due since
 * may be for bytes that have arrived since, and the next wait will find those first. */
#ifndef OKLO_REACTOR_STALL_PRIVATE_H
#define OKLO_REACTOR_STALL_PRIVATE_H

#include "backend/backend_private.h"
#include "support/compiler_private.h"

typedef struct oklo_stalls {
    oklo_time turn_length;  /* See oklo_loop_last_turn_length. */
    oklo_time recovered_at; /* See oklo_timer_postpone_for_stall. */
    size_t full_batches;    /* Turns in a row that left ready descriptors for the next. */
} oklo_stalls;

/* A full batch means that more descriptors may be ready. Timers wait for those, so that a peer
 * whose bytes have arrived is not timed out; but only for as many batches as could hold them all,
 * or a busy loop would never fire one. kqueue may report each descriptor twice, hence the 2. */
static inline bool oklo_stalls_delay_timers(oklo_stalls *stalls, int ready_count, size_t watchers) {
    if (ready_count == OKLO_BATCH && ++stalls->full_batches * OKLO_BATCH < 2 * watchers)
        return true;
    stalls->full_batches = 0;
    return false;
}

static inline void oklo_stalls_note_turn(oklo_stalls *stalls, oklo_time began, oklo_time ended) {
    stalls->turn_length = ended - began;
    stalls->recovered_at = OKLO_MAX(stalls->recovered_at, ended + stalls->turn_length);
}

#endif
