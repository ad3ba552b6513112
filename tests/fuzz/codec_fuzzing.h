/* What the codecs' targets share: playing the input to a real client as its server's replies.
 * They use a Unix socket in the current folder, on which what is sent has arrived. */
#ifndef OKLO_TESTS_FUZZ_CODEC_FUZZING_H
#define OKLO_TESTS_FUZZ_CODEC_FUZZING_H

#include "fuzz.h"

#include <oklo/net/codec/codec.h>
#include <unistd.h>

#define REPLIES_PATH "replies.sock"

enum { CALLS = 3, MAX_FRAME = 300 };

typedef struct client_target {
    int (*create)(oklo_service **service, oklo_loop *loop, const oklo_endpoint *endpoint,
                  const oklo_codec_client_options *options);
    oklo_future *(*call)(oklo_service *service, size_t index);
    uint64_t (*digest)(const void *reply); /* It checks the reply too. */
} client_target;

static inline uint64_t mix(uint64_t digest, uint64_t more) {
    return digest * 1000003 + more;
}

static inline void run_while_busy(oklo_loop *loop) {
    do
        require(oklo_loop_step(loop, 0) == 0);
    while (oklo_loop_timeout(loop) == 0);
}

/* Whole if `seed` is 0, and otherwise in pieces. */
static inline void send_input(oklo_loop *loop, int fd, oklo_slice input, uint64_t seed) {
    size_t most = seed ? (size_t)1 << test_random_below(&seed, 7) : 0;
    for (size_t sent = 0, size; sent < input.size; sent += size) {
        size = most ? 1 + test_random_below(&seed, most) : input.size;
        size = size < input.size - sent ? size : input.size - sent;
        if (send(fd, input.data + sent, size, MSG_NOSIGNAL) < 0)
            return;
        run_while_busy(loop);
    }
}

static inline int replies_listener(void) {
    static int fd = -1;
    if (fd >= 0)
        return fd;
    oklo_address address;
    require(oklo_address_parse(&address, "unix:" REPLIES_PATH, 0) == 0);
    unlink(REPLIES_PATH);
    fd = socket(AF_UNIX, SOCK_STREAM, 0);
    require(bind(fd, &address.as.any, address.size) == 0 && listen(fd, 1) == 0);
    return fd;
}

static inline uint64_t digest_result(const client_target *target, const oklo_result *result) {
    int error = result->error;
    if (!error || error == OKLO_EREMOTE)
        return mix(target->digest(result->value), (uint64_t)error);
    require(!result->value && !result->not_started);
    require(error == OKLO_EFRAME || error == OKLO_EFRAME_TOO_LARGE || error == OKLO_ECLOSED ||
            error == OKLO_ETRUNCATED || error == -EPROTONOSUPPORT);
    /* Of a frame with both faults, the one that is seen first depends on the split. */
    return (uint64_t)(error == OKLO_EFRAME_TOO_LARGE ? OKLO_EFRAME : error);
}

static inline uint64_t play_replies(const client_target *target, oklo_slice input, uint64_t seed) {
    int listener = replies_listener();
    oklo_loop *loop;
    oklo_service *service;
    oklo_codec_client_options options = {.max_pipeline = CALLS, .max_frame = MAX_FRAME};
    require(oklo_loop_create(&loop, NULL) == 0);
    require(target->create(&service, loop, &(oklo_endpoint){.host = "unix:" REPLIES_PATH},
                           &options) == 0);
    oklo_future *calls[CALLS];
    for (size_t i = 0; i < CALLS; i++)
        calls[i] = target->call(service, i);
    run_while_busy(loop);
    int fd = accept(listener, NULL, NULL);
    send_input(loop, fd, input, seed);
    shutdown(fd, SHUT_WR);
    uint64_t digest = 0;
    for (size_t i = 0; i < CALLS; i++) {
        oklo_result result = oklo_future_wait(loop, calls[i]);
        digest = mix(digest, digest_result(target, &result));
        oklo_result_free(loop, &result);
    }
    close(fd);
    oklo_loop_destroy(loop);
    return digest;
}

/* Every call must end, and in the same way whether the input comes whole or in pieces. */
static inline void fuzz_client(const client_target *target, oklo_slice input) {
    require(play_replies(target, input, 0) == play_replies(target, input, fuzz_seed(input) | 1));
}

#endif
