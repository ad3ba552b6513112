/* Keeps a retry from overtaking a later call that has the same key, where either of them writes.
 *
 * Each call under way has a claim on each of its keys, and a key's claims are listed in the order
 * of the calls. Only hashes are kept, because a cancelled call's request may be gone. */
#ifndef OKLO_NET_SERVICE_FILTERS_ORDER_PRIVATE_H
#define OKLO_NET_SERVICE_FILTERS_ORDER_PRIVATE_H

#include "../service.h"

enum { OKLO_ORDER_LISTS = 256 };

typedef struct oklo_order {
    oklo_link lists[OKLO_ORDER_LISTS]; /* Of claims, by hash. */
} oklo_order;

typedef struct oklo_claim {
    oklo_link link;
    struct oklo_place *place;
    uint64_t hash;
    bool read_later, written_later; /* By a later call that may have had its effect. */
} oklo_claim;

/* One call's place in the order. */
typedef struct oklo_place {
    bool writes;
    oklo_time resumes_at; /* When its next attempt is due, or 0 while one is under way. */
    size_t count;
    oklo_claim *claims, only_claim;
} oklo_place;

void oklo_order_init(oklo_order *order);

/* Puts a call to the service last. Errors: -ENOMEM. */
int oklo_order_enter(oklo_order *order, oklo_place *place, const oklo_service *service,
                     const void *request);
void oklo_order_leave(oklo_loop *loop, oklo_place *place);

/* The call may have had its effect, and will not be repeated after the earlier ones. */
void oklo_order_commit(oklo_order *order, const oklo_place *place);

/* The first moment that comes after the next attempts of the calls before it. */
oklo_time oklo_order_next_turn(oklo_order *order, const oklo_place *place);

/* Whether an attempt made now would come after a later call. */
bool oklo_order_is_overtaken(oklo_order *order, const oklo_place *place);

#endif
