#include "balancer.h"

#include "../../reactor/support/compiler_private.h"
#include "../../reactor/support/spares_private.h"
#include "random_private.h"

enum { MAX_DRAWS = 8 };

/* Each endpoint is wrapped in a service that holds its load, and that lives for as long as it has
 * calls under way, even once it is removed. Calls go straight to the endpoint inside. */
typedef struct meter {
    size_t pending;
    double decay;   /* 0 if latency is not measured. */
    double latency; /* The peak EWMA, as of `measured_at`; 0 before the first reply. */
    oklo_time measured_at;
} meter;

typedef struct balancer_state {
    oklo_balancer_options options;
    oklo_service **meters;
    size_t count, next_in_turn;
    double last_latency; /* Of the last good reply from any endpoint. */
    oklo_spares calls;
} balancer_state;

/* ---- Load ---- */

/* How much of the average is left after the time since it was measured. This is e to the -x, as
 * (1 + x/16) to the -16, which is close enough and needs no libm. */
static double weight_left(const meter *load, oklo_time now) {
    double growth = 1 + (double)(now - load->measured_at) / load->decay / 16;
    for (int i = 0; i < 4; i++)
        growth *= growth;
    return 1 / growth;
}

static double load_of(const oklo_service *endpoint) {
    const meter *load = endpoint->state;
    /* A service that is also called by another way may have more of these than this has calls. */
    size_t idle = OKLO_MIN(oklo_service_awaiting_callers(endpoint), load->pending);
    double working = (double)(load->pending - idle);
    if (load->decay == 0)
        return working;
    if (load->latency == 0) /* Unknown: worth one call, and no more until that is answered. */
        return working * 1e18;
    return load->latency * weight_left(load, oklo_loop_now(endpoint->loop)) * (working + 1);
}

/* The peak EWMA: a slower reply counts in full at once, and a faster one is averaged in. */
static void note_latency(balancer_state *state, const oklo_service *endpoint,
                         const oklo_result *result, oklo_time started_at) {
    meter *load = endpoint->state;
    oklo_time now = oklo_loop_now(endpoint->loop);
    double latency = (double)oklo_service_time(result, now - started_at) + 1;
    double weight = weight_left(load, now);
    bool failed = oklo_service_has_failed(endpoint, result);
    bool answered = !failed && !result->error;
    if (answered)
        state->last_latency = latency;
    if (failed) /* A quick failure is no sign of health, and must not draw more traffic. */
        latency = OKLO_MAX(latency, 2 * state->last_latency);
    if (answered || latency > load->latency * weight) {
        load->latency = answered && latency < load->latency
                            ? load->latency * weight + latency * (1 - weight)
                            : latency;
        load->measured_at = now;
    }
}

typedef struct balanced_call {
    oklo_service *balancer, *endpoint;
    oklo_time started_at;
} balanced_call;

static void on_result(oklo_loop *loop, oklo_result *result, void *context) {
    balanced_call call = *(balanced_call *)context;
    balancer_state *state = call.balancer->state;
    oklo_spares_give(loop, &state->calls, context);
    if (state->options.policy == OKLO_PEAK_EWMA)
        note_latency(state, call.endpoint, result, call.started_at);
    ((meter *)call.endpoint->state)->pending--;
    oklo_service_close(call.endpoint);
    oklo_service_close(call.balancer);
}

/* ---- Choosing ---- */

/* By status, and then by not being the one to avoid. Lower is better, and 0 cannot be beaten. */
static unsigned rank_of(oklo_service *endpoint, const oklo_service *avoid) {
    return (unsigned)oklo_service_status(endpoint) * 2 + (endpoint == avoid);
}

/* The first of the best, going round from `start`. */
static size_t best_from(const balancer_state *state, size_t start, const oklo_service *avoid) {
    size_t best = start;
    unsigned best_rank = rank_of(state->meters[start], avoid);
    for (size_t step = 1; best_rank && step < state->count; step++) {
        size_t index = (start + step) % state->count;
        unsigned rank = rank_of(state->meters[index], avoid);
        best = rank < best_rank ? index : best;
        best_rank = OKLO_MIN(rank, best_rank);
    }
    return best;
}

typedef struct candidate {
    size_t index;
    unsigned rank;
} candidate;

/* A random endpoint other than `taken`, which is past the end if none is. It draws again after a
 * dead, busy or avoided one, or whichever was paired with that would win, however slow it is. */
static candidate draw(balancer_state *state, size_t taken, const oklo_service *avoid) {
    size_t choices = state->count - (taken < state->count);
    for (int draws = 1;; draws++) {
        size_t index = oklo_random_below(&state->options.seed, choices);
        index += index >= taken;
        unsigned rank = rank_of(state->meters[index], avoid);
        if (!rank || choices == 1 || draws == MAX_DRAWS)
            return (candidate){index, rank};
    }
}

static size_t better_of_two(balancer_state *state, const oklo_service *avoid) {
    candidate better = draw(state, state->count, avoid);
    candidate rival = draw(state, better.index, avoid);
    if (rival.rank < better.rank ||
        (rival.rank == better.rank &&
         load_of(state->meters[rival.index]) < load_of(state->meters[better.index])))
        better = rival;
    return better.rank ? best_from(state, better.index, avoid) : better.index;
}

static size_t choose(balancer_state *state, const oklo_service *avoid) {
    if (state->options.policy != OKLO_ROUND_ROBIN && state->count > 1)
        return better_of_two(state, avoid);
    size_t index = best_from(state, state->next_in_turn % state->count, avoid);
    state->next_in_turn = index + 1;
    return index;
}

static oklo_future *call_balanced(oklo_service *balancer, void *request,
                                  const oklo_context *context) {
    oklo_loop *loop = balancer->loop;
    balancer_state *state = balancer->state;
    if (!state->count)
        return oklo_service_refuse(balancer, OKLO_ENO_ENDPOINT);
    oklo_service *endpoint =
        state->meters[choose(state, context->last_endpoint ? *context->last_endpoint : NULL)];
    balanced_call *call = oklo_spares_take(loop, &state->calls, sizeof *call);
    if (!call)
        return NULL;
    *call = (balanced_call){oklo_service_hold(balancer), oklo_service_hold(endpoint),
                            oklo_loop_now(loop)};
    ((meter *)endpoint->state)->pending++;
    oklo_future *reply = oklo_future_ensure(
        loop, oklo_service_call(endpoint->inner, request, context), on_result, call);
    if (context->last_endpoint) /* Afterwards, so that of nested balancers the outermost counts. */
        *context->last_endpoint = endpoint;
    return reply;
}

static oklo_status balancer_status(oklo_service *balancer) {
    const balancer_state *state = balancer->state;
    return state->count ? oklo_service_status(state->meters[best_from(state, 0, NULL)])
                        : OKLO_STATUS_DEAD;
}

/* ---- Endpoints ---- */

static void tally_endpoints(const oklo_service *balancer, oklo_tallies *tallies) {
    static const oklo_metric endpoints = {.name = "oklo_balancer_endpoints",
                                          .help = "Endpoints in the balancer.",
                                          .kind = OKLO_GAUGE,
                                          .labels = {"service"}};
    static const oklo_metric load = {.name = "oklo_balancer_load",
                                     .help = "Calls under way at the balancer's endpoints.",
                                     .kind = OKLO_GAUGE,
                                     .labels = {"service"}};
    const balancer_state *state = balancer->state;
    size_t pending = 0;
    for (size_t i = 0; i < state->count; i++)
        pending += ((meter *)state->meters[i]->state)->pending;
    oklo_tallies_add(tallies, &endpoints, NULL, state->count);
    oklo_tallies_add(tallies, &load, NULL, pending);
}

static void close_endpoints(oklo_service *balancer) {
    balancer_state *state = balancer->state;
    while (state->count)
        oklo_service_close(state->meters[--state->count]);
}

static void free_balancer(oklo_service *balancer) {
    balancer_state *state = balancer->state;
    oklo_spares_free(balancer->loop, &state->calls);
    oklo_loop_free(balancer->loop, state->meters);
}

int oklo_balancer_create(oklo_service **balancer, oklo_loop *loop,
                         const oklo_balancer_options *options) {
    static const oklo_service_type type = {.call = call_balanced,
                                           .status = balancer_status,
                                           .close = close_endpoints,
                                           .free = free_balancer,
                                           .tally = tally_endpoints,
                                           .state_size = sizeof(balancer_state)};
    int error = oklo_service_create(balancer, loop, &type);
    if (error)
        return error;
    oklo_balancer_options given = options ? *options : (oklo_balancer_options){0};
    given.decay = OKLO_OR_DEFAULT(given.decay, 10 * OKLO_SECOND);
    given.seed = oklo_random_seed(given.seed, loop, *balancer);
    ((balancer_state *)(*balancer)->state)->options = given;
    return 0;
}

int oklo_balancer_add(oklo_service *balancer, oklo_service *endpoint) {
    static const oklo_service_type meter_type = {.state_size = sizeof(meter)};
    balancer_state *state = balancer->state;
    oklo_service **meters =
        oklo_loop_reallocate(balancer->loop, state->meters, (state->count + 1) * sizeof(void *));
    if (!meters)
        return -ENOMEM;
    state->meters = meters;
    int error = oklo_service_wrap(&endpoint, &meter_type);
    if (error)
        return error;
    if (state->options.policy == OKLO_PEAK_EWMA)
        ((meter *)endpoint->state)->decay = (double)state->options.decay;
    balancer->protocol = oklo_service_protocol(endpoint);
    balancer->keeps_order = endpoint->keeps_order && !state->count; /* Several keep none. */
    endpoint->outer = balancer; /* The balancer outlasts its meters. */
    meters[state->count++] = endpoint;
    return 0;
}

int oklo_balancer_remove(oklo_service *balancer, oklo_service *endpoint) {
    balancer_state *state = balancer->state;
    for (size_t i = 0; i < state->count; i++) {
        oklo_service *found = state->meters[i];
        if (found->inner == endpoint) {
            state->meters[i] = state->meters[--state->count];
            oklo_service_close(found);
            return 0;
        }
    }
    return -ENOENT;
}
