#include "../filters.h"

#include "../../../reactor/support/compiler_private.h"
#include "../random_private.h"

static oklo_time scaled(oklo_time start, uint64_t factor) {
    oklo_time product;
    return __builtin_mul_overflow(start, factor, &product) ? OKLO_NEVER - 1
                                                           : OKLO_MIN(product, OKLO_NEVER - 1);
}

static oklo_time term(const oklo_backoff *backoff, unsigned index) {
    switch (backoff->kind) {
    case OKLO_BACKOFF_CONSTANT:
        return backoff->start;
    case OKLO_BACKOFF_LINEAR:
        return scaled(backoff->start, (uint64_t)index + 1);
    case OKLO_BACKOFF_CUSTOM:
        return backoff->function(index, backoff->context);
    default:
        return scaled(backoff->start, (uint64_t)1 << OKLO_MIN(index, 63));
    }
}

static int complete(oklo_backoff *backoff, oklo_time default_start) {
    if (!backoff->start && backoff->kind != OKLO_BACKOFF_CONSTANT)
        backoff->start = default_start;
    return (backoff->kind == OKLO_BACKOFF_CUSTOM) == (backoff->function != NULL) ? 0 : -EINVAL;
}

int oklo_backoff_prepare(oklo_backoff *backoff, const oklo_service *inner, oklo_backoff defaults) {
    if (backoff->kind == OKLO_BACKOFF_DEFAULT) {
        backoff->cap = OKLO_OR_DEFAULT(backoff->cap, defaults.cap);
        backoff->take = OKLO_OR_DEFAULT(backoff->take, defaults.take);
    }
    backoff->seed = oklo_random_seed(backoff->seed, inner->loop, inner);
    return complete(backoff, defaults.start);
}

oklo_time oklo_backoff_next(oklo_backoff *backoff) {
    if (complete(backoff, 5 * OKLO_MILLISECOND) ||
        (backoff->take && backoff->index >= backoff->take))
        return OKLO_NEVER;
    oklo_time delay = term(backoff, backoff->index);
    if (delay == OKLO_NEVER)
        return OKLO_NEVER;
    backoff->index++;
    if (backoff->cap)
        delay = OKLO_MIN(delay, backoff->cap);
    if (backoff->kind == OKLO_BACKOFF_JITTERED || backoff->kind == OKLO_BACKOFF_DEFAULT)
        delay -= oklo_random_next(&backoff->seed) % (delay / 2 + 1);
    return delay;
}
