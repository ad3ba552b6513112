#include "shard.h"

#include "../../reactor/support/compiler_private.h"
#include "ketama.h"

typedef struct sharder_state {
    oklo_sharder_options options;
    oklo_shard *shards;
    size_t count;
    void *table; /* Built when first needed, so that many changes in a row cost one build. */
} sharder_state;

/* ---- Calls ---- */

int oklo_sharder_locate(oklo_service *sharder, oklo_slice key, const oklo_shard **shard) {
    sharder_state *state = sharder->state;
    *shard = NULL;
    if (!state->count)
        return OKLO_ESHARD_UNAVAILABLE;
    if (!state->table)
        state->table =
            state->options.distributor->build(sharder->loop, state->shards, state->count);
    if (!state->table)
        return -ENOMEM;
    *shard = state->options.distributor->locate(state->table, key);
    return *shard ? 0 : OKLO_ESHARD_UNAVAILABLE;
}

static oklo_future *call_sharded(oklo_service *sharder, void *request,
                                 const oklo_context *context) {
    const sharder_state *state = sharder->state;
    oklo_slice key = {0};
    if (!state->options.key_of(request, &key, state->options.context))
        return oklo_service_refuse(sharder, OKLO_ENOT_SHARDABLE);
    const oklo_shard *shard;
    int error = oklo_sharder_locate(sharder, key, &shard);
    if (!error && oklo_service_status(shard->service) == OKLO_STATUS_DEAD)
        error = OKLO_ESHARD_UNAVAILABLE;
    return error ? oklo_service_refuse(sharder, error)
                 : oklo_service_call(shard->service, request, context);
}

static oklo_status best_status(oklo_service *sharder) {
    const sharder_state *state = sharder->state;
    oklo_status best = OKLO_STATUS_DEAD;
    for (size_t i = 0; i < state->count && best != OKLO_STATUS_OPEN; i++) {
        oklo_status status = oklo_service_status(state->shards[i].service);
        best = OKLO_MIN(best, status);
    }
    return best;
}

/* ---- Shards ---- */

static void forget_table(oklo_service *sharder) {
    sharder_state *state = sharder->state;
    oklo_loop_free(sharder->loop, state->table);
    state->table = NULL;
}

int oklo_sharder_add(oklo_service *sharder, const oklo_shard *shard) {
    sharder_state *state = sharder->state;
    const char *name = OKLO_OR_DEFAULT(shard->name, shard->service->name);
    size_t length = strlen(name);
    if (!length || length > OKLO_SHARD_NAME_MAX)
        return -EINVAL;
    for (size_t i = 0; i < state->count; i++)
        if (strcmp(state->shards[i].name, name) == 0)
            return -EEXIST;
    char *copy = oklo_loop_allocate(sharder->loop, length + 1);
    if (!copy)
        return -ENOMEM;
    oklo_shard *shards =
        oklo_loop_reallocate(sharder->loop, state->shards, (state->count + 1) * sizeof *shards);
    if (!shards) {
        oklo_loop_free(sharder->loop, copy);
        return -ENOMEM;
    }
    state->shards = shards;
    shards[state->count++] = (oklo_shard){shard->service, memcpy(copy, name, length),
                                          OKLO_OR_DEFAULT(shard->weight, 1), !shard->name};
    sharder->keeps_order |= shard->service->keeps_order;
    sharder->protocol = oklo_service_protocol(shard->service);
    forget_table(sharder);
    return 0;
}

int oklo_sharder_remove(oklo_service *sharder, oklo_service *service) {
    sharder_state *state = sharder->state;
    for (size_t i = 0; i < state->count; i++) {
        oklo_shard *shard = &state->shards[i];
        if (shard->service == service) {
            oklo_loop_free(sharder->loop, (char *)shard->name);
            memmove(shard, shard + 1, (--state->count - i) * sizeof *shard);
            forget_table(sharder);
            oklo_service_close(service);
            return 0;
        }
    }
    return -ENOENT;
}

/* ---- Beginning and end ---- */

static void close_shards(oklo_service *sharder) {
    const sharder_state *state = sharder->state;
    for (size_t i = 0; i < state->count; i++)
        oklo_service_close(state->shards[i].service);
}

static void free_sharder(oklo_service *sharder) {
    const sharder_state *state = sharder->state;
    for (size_t i = 0; i < state->count; i++)
        oklo_loop_free(sharder->loop, (char *)state->shards[i].name);
    oklo_loop_free(sharder->loop, state->shards);
    forget_table(sharder);
}

int oklo_sharder_create(oklo_service **sharder, oklo_loop *loop,
                        const oklo_sharder_options *options) {
    static const oklo_service_type type = {.call = call_sharded,
                                           .status = best_status,
                                           .close = close_shards,
                                           .free = free_sharder,
                                           .state_size = sizeof(sharder_state)};
    *sharder = NULL;
    if (!options || !options->key_of)
        return -EINVAL;
    int error = oklo_service_create(sharder, loop, &type);
    if (error)
        return error;
    sharder_state *state = (*sharder)->state;
    state->options = *options;
    state->options.distributor = OKLO_OR_DEFAULT(options->distributor, &oklo_ketama);
    return 0;
}
