/* What the random tests share: seeds, dice, simulated time, and a count of what has happened.
 * docs/fuzzing.md says how to run them for long, and how to replay a seed. */
#ifndef OKLO_TESTS_SUPPORT_RANDOM_SIMULATION_H
#define OKLO_TESTS_SUPPORT_RANDOM_SIMULATION_H

#include "../test.h"

#include <oklo/net/address.h>
#include <oklo/net/transport.h>

typedef enum simulation_weather {
    GENTLE,   /* Links only delay and split, so each call must go as planned. */
    DRAINING, /* The same while servers drain, which may turn away calls that have not arrived. */
    ROUGH     /* Links break, timeouts are short and the loop may be destroyed at any moment. */
} simulation_weather;

typedef struct simulation_state {
    unsigned seed;
    simulation_weather weather;
    bool hosted;                     /* A host's loop drives, and acts between turns. */
    const oklo_transport *transport; /* To put under the callers' connections, or NULL. */
    oklo_time now;                   /* Since the seed began. */
    bool short_of_memory, tearing_down;
} simulation_state;

extern simulation_state simulation;

/* Seeds run in batches, each a test of its own, so that a long run meets no time limit. */
int simulation_batches(void);

/* Runs the scenario on a fresh loop for each seed of the batch; none may leave memory or a
 * descriptor behind. In a full batch each of `events`, which ends in NULL, must happen. */
void simulation_run_batch(int batch, void (*scenario)(void), const char *const *events);

/* Moves time, the links and the loop on until `tick`, which runs about once a turn, returns true.
 * If nothing happens for longer than any timeout, it fails with `goal` in the message. */
void simulation_run(bool (*tick)(void), const char *goal);

/* For a scenario that has closed all that it made: the loop must fall idle, with no socket open. */
void simulation_wind_down(void);

/* Destroys the loop, with whatever is under way. */
void simulation_tear_down(void);

/* Call it on each tick. While it is on, a seed that is short of memory has allocations fail. */
void simulation_ration_memory(bool rationed);

/* Whether it is no error, or one that the shortage explains. */
bool is_excused(int error);

/* Counts an event, and logs it under $OKLO_TRACE. `event` is static; `subject` numbers its call or
 * its connection. */
void happened(const char *event, size_t subject);

/* Fails the test, naming the seed. Unlike Check's assertions, it costs nothing when it holds. */
#define expect(condition, ...) ((condition) ? (void)0 : simulation_fail(__VA_ARGS__))
__attribute__((format(printf, 1, 2))) void simulation_fail(const char *format, ...);

/* ---- Dice ---- */

size_t random_below(size_t limit);
bool one_in(size_t count);

/* From 1 to `max`, with each order of magnitude as likely as the next. */
size_t random_size(size_t max);

/* A moment on simulation.now's scale, up to that many milliseconds ahead. */
oklo_time random_moment(size_t milliseconds);

/* For an option: in rough weather often a short timeout, and otherwise 0 for the default. */
oklo_time random_timeout(void);

/* Shrinks a socket's buffers, so that a body of modest size fills them. */
extern const oklo_socket_hook small_buffers;

#endif
