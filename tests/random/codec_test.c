/* Random calls from a codec client, behind the retry filter, to a codec server, over an unreliable
 * link. A request is a line of its kind, its number and its body; a reply is '=' and a body. */
#include "../support/net/line_codec.h"
#include "../support/random/simulation.h"
#include "../support/random/stamped_body.h"
#include "../support/random/unreliable_link.h"

#include <oklo/net/service/filters.h>
#include <stdio.h>
#include <stdlib.h>

enum { CALLS = 80, ATTEMPTS = 4, MAX_BODY = 200000, MAX_JOBS = CALLS * ATTEMPTS };

/* Only a write, which sets the server's one value, is safe to repeat. */
enum { WRITE = 'W', APPEND = 'A', ONEWAY = '!' };

typedef struct codec_call {
    size_t number;
    char kind, *line;
    stamped_body request, reply;
    oklo_future *future; /* NULL once it has ended. */
    oklo_time cancel_at;
    unsigned sendings, arrivals;
    size_t last_sending; /* Its place among all that the client has sent. */
    bool cancelled, succeeded, not_started;
    int error;
} codec_call;

/* A call that the server's service has yet to answer, unless `promise` is NULL. */
typedef struct job {
    oklo_future *promise;
    const codec_call *call;
    oklo_time answer_at;
} job;

static struct {
    codec_call calls[CALLS];
    job jobs[MAX_JOBS];
    size_t started, most_at_once, sendings, job_count, latest_arrival;
    bool pipelined;
    oklo_service *client;
    unreliable_link *link;
    oklo_codec_server *server;
    size_t servers_open;
    oklo_time change_at, tear_down_at;
} world;

static codec_call *call_of(const char *line, oklo_slice *body) {
    char *end;
    size_t number = strtoul(line + 1, &end, 10);
    expect(number < world.started && line[0] == world.calls[number].kind && *end == ' ',
           "nobody asked for %.32s", line);
    if (body)
        *body = oklo_slice_of(end + 1);
    return &world.calls[number];
}

/* ---- The server ---- */

static void on_job_cancelled(oklo_loop *unused, void *context) {
    (void)unused;
    job *self = context;
    happened("server cancelled a call", self->call->number);
    self->promise = NULL;
}

static void answer(job *self) {
    stamped_body reply = self->call->reply;
    char *line = oklo_loop_allocate(loop, reply.size + 2);
    oklo_result result = {.error = -ENOMEM};
    if (line) {
        line[0] = '=';
        memcpy(line + 1, reply.data, reply.size);
        result = (oklo_result){.value = line, .destroy = oklo_loop_free};
    }
    oklo_future_settle(self->promise, result);
    self->promise = NULL;
}

static oklo_future *serve(oklo_service *service, void *request, const oklo_context *context) {
    (void)service, (void)context;
    oklo_slice body;
    codec_call *call = call_of(request, &body);
    stamped_body_check_whole(call->request, body);
    happened(call->arrivals++ ? "call arrived again" : "call arrived", call->number);
    expect(call->arrivals <= call->sendings, "call %zu was served twice", call->number);
    expect(simulation.weather != GENTLE || !world.pipelined || call->number >= world.latest_arrival,
           "call %zu arrived after call %zu", call->number, world.latest_arrival);
    world.latest_arrival = call->number;

    job *self = &world.jobs[world.job_count++];
    oklo_future *promise = oklo_future_promise(loop, on_job_cancelled, self);
    *self = (job){promise, call, random_moment(simulation.weather == ROUGH ? 300 : 60)};
    if (promise && one_in(2))
        answer(self);
    return promise;
}

static void open_server(void) {
    static const oklo_service_type type = {.call = serve};
    simulation_ration_memory(false);
    oklo_service *service;
    oklo_codec_server_options options = {
        .listen = {.socket_hook = small_buffers, .transport = simulation.transport}};
    options.max_pipeline = one_in(2) ? 1 + random_below(8) : 0;
    options.frame_timeout = random_timeout();
    options.call_timeout = random_timeout();
    options.idle_timeout = random_timeout();
    assert_ok(oklo_service_create(&service, loop, &type));
    assert_ok(oklo_codec_server_create(&world.server, service, &line_server_codec, &options));
    world.servers_open++;
    world.link->target = oklo_address_port(oklo_codec_server_address(world.server));
    bool drains = simulation.weather == DRAINING || (simulation.weather == ROUGH && one_in(3));
    world.change_at = drains ? random_moment(500) + 20 * OKLO_MILLISECOND : OKLO_NEVER;
}

static void on_closed(oklo_loop *unused, oklo_result *result, void *context) {
    (void)unused, (void)result, (void)context;
    happened("server closed", --world.servers_open);
}

static void drain_server(void) {
    simulation_ration_memory(false);
    oklo_time grace = random_timeout();
    oklo_future *closed = oklo_codec_server_close(world.server, grace ? grace : 60 * OKLO_SECOND);
    assert_ok(oklo_future_then(closed, on_closed, NULL));
    world.server = NULL;
    world.link->target = 0;
    world.change_at = random_moment(10);
}

static void answer_due_jobs(void) {
    for (job *self = world.jobs; self < &world.jobs[world.job_count]; self++)
        if (self->promise && simulation.now >= self->answer_at)
            answer(self);
}

/* ---- The client ---- */

static bool is_idempotent(const void *request) {
    return *(const char *)request == WRITE;
}

static int encode_and_count(oklo_stream *stream, const oklo_codec_call *sending) {
    codec_call *call = call_of(sending->request, NULL);
    expect(call->future && !call->cancelled, "call %zu is sent after its end", call->number);
    happened(call->sendings++ ? "call sent again" : "call sent", call->number);
    expect(call->sendings <= (call->kind == WRITE ? ATTEMPTS : 1), "call %c%zu is sent %u times",
           call->kind, call->number, call->sendings);
    call->last_sending = ++world.sendings;
    return line_client_codec.encode(stream, sending);
}

static void make_client(void) {
    static const oklo_protocol protocol = {.is_idempotent = is_idempotent};
    static oklo_client_codec codec;
    codec = line_client_codec;
    codec.protocol = &protocol;
    codec.encode = encode_and_count;
    world.pipelined = !one_in(4);
    oklo_endpoint endpoint = {"127.0.0.1", world.link->port, simulation.transport};
    oklo_codec_client_options options = {.max_pipeline = world.pipelined ? 1 + random_size(32) : 1};
    options.timeout = random_timeout();
    oklo_retry_options retrying = {.backoff.seed = simulation.seed + 1};
    oklo_time timeout = random_timeout();
    assert_ok(oklo_codec_client_create(&world.client, loop, &codec, &endpoint, &options));
    assert_ok(oklo_service_add_retry(&world.client, &retrying));
    if (timeout)
        assert_ok(oklo_service_add_deadline(&world.client, timeout));
}

static void start_call(void);

/* A reply without '=' is the server's report of its call's failure. */
static void on_done(oklo_loop *unused, oklo_result *result, void *context) {
    (void)unused;
    codec_call *call = context;
    const char *line = result->value;
    expect(call->future, "call %zu ended twice", call->number);
    call->future = NULL;
    call->error = result->error;
    call->not_started = result->not_started;
    call->succeeded = !result->error && (call->kind == ONEWAY || line[0] == '=');
    if (call->succeeded && call->kind != ONEWAY)
        stamped_body_check_whole(call->reply, oklo_slice_of(line + 1));
    if (result->error == OKLO_EDEADLINE || result->error == OKLO_ERESPONSE_TIMEOUT)
        happened("call timed out", call->number);
    else
        happened(call->succeeded ? "call succeeded" : "call failed", call->number);
    if (world.started < CALLS && !simulation.tearing_down && one_in(3))
        start_call();
}

static size_t random_body_size(void) {
    return random_size(one_in(4) ? MAX_BODY : 1000);
}

static void start_call(void) {
    static const char kinds[] = {WRITE, WRITE, WRITE, APPEND, APPEND, ONEWAY};
    codec_call *call = &world.calls[world.started];
    call->number = world.started++;
    call->kind = kinds[random_below(COUNT(kinds))];
    call->request = stamped_body_make('Q', call->number, random_body_size());
    call->reply = stamped_body_make('R', call->number, random_body_size());
    call->cancel_at = one_in(10) ? random_moment(60) : OKLO_NEVER;
    expect(asprintf(&call->line, "%c%zu %.*s", call->kind, call->number,
                    OKLO_SLICE_FORMAT(call->request)) > 0,
           "there is no memory for a request");
    happened("call began", call->number);
    call->future = oklo_service_call(world.client, call->line, NULL);
    call->error = oklo_future_then(call->future, on_done, call);
}

/* ---- Judging ---- */

/* This goes by the order of sending, since no client can stop a link from delivering late what it
 * took on a connection that has since failed. */
static void judge_order(const codec_call *call) {
    for (const codec_call *earlier = world.calls; earlier < call; earlier++)
        expect(earlier->kind != WRITE || earlier->last_sending < call->last_sending,
               "write %zu was sent after write %zu, which succeeded", earlier->number,
               call->number);
}

static void judge(const codec_call *call) {
    expect(!call->future, "call %zu never ended", call->number);
    expect(!call->not_started || !call->arrivals, "call %zu arrived unsent", call->number);
    bool may_be_lost = call->kind == ONEWAY && simulation.weather != GENTLE;
    expect(!call->succeeded || call->arrivals || may_be_lost,
           "call %zu succeeded, but never arrived", call->number);
    expect(call->succeeded || call->cancelled || simulation.weather == ROUGH ||
               (simulation.weather == DRAINING && (!call->arrivals || call->kind == ONEWAY)),
           "call %zu failed for no reason: %s", call->number, oklo_strerror(call->error));
    if (call->succeeded && call->kind == WRITE && world.pipelined)
        judge_order(call);
}

/* ---- A seed's life ---- */

static bool make_calls(void) {
    simulation_ration_memory(true);
    size_t under_way = 0;
    size_t in_transit = 0;
    answer_due_jobs();
    for (codec_call *call = world.calls; call < &world.calls[world.started]; call++) {
        if (call->future && !call->cancelled && simulation.now >= call->cancel_at) {
            happened("call cancelled", call->number);
            call->cancelled = true;
            oklo_future_cancel(call->future);
        }
        under_way += call->future != NULL;
        in_transit += simulation.weather == GENTLE && call->succeeded && !call->arrivals;
    }
    if (simulation.now >= world.change_at && world.server) {
        happened("server drained while in use", world.servers_open);
        drain_server();
    } else if (simulation.now >= world.change_at) {
        open_server();
    }
    if (world.started == CALLS && !under_way && !in_transit)
        return true;
    for (; world.started < CALLS && under_way < world.most_at_once && !one_in(3); under_way++)
        start_call();
    return simulation.now >= world.tear_down_at;
}

static bool servers_have_closed(void) {
    answer_due_jobs();
    return !world.servers_open;
}

static void scenario(void) {
    memset(&world, 0, sizeof world);
    world.link = unreliable_link_open(simulation.transport);
    open_server();
    make_client();
    happened(world.pipelined ? "pipelined" : "serial", simulation.seed);
    world.most_at_once = 1 + random_below(20);
    world.tear_down_at = simulation.weather == ROUGH && one_in(3) ? random_moment(500) : OKLO_NEVER;

    simulation_run(make_calls, "the calls to end, and the oneway ones to arrive");
    if (simulation.now >= world.tear_down_at) {
        happened("loop destroyed while in use", simulation.seed);
        simulation_tear_down();
    } else {
        oklo_service_close(world.client);
        if (world.server)
            drain_server();
        simulation_run(servers_have_closed, "the servers to close");
        simulation_wind_down();
    }
    for (codec_call *call = world.calls; call < &world.calls[world.started]; call++) {
        judge(call);
        free(call->line);
        free(call->request.data);
        free(call->reply.data);
    }
}

TEST_EACH(calls_arrive_whole_and_in_order_or_fail, 0, simulation_batches()) {
    static const char *const events[] = {"pipelined",
                                         "serial",
                                         "over a transport",
                                         "link delayed",
                                         "link stalled",
                                         "link reset going up",
                                         "link reset going down",
                                         "link half-closed going up",
                                         "link half-closed going down",
                                         "allocation failed",
                                         "call succeeded",
                                         "call failed",
                                         "call timed out",
                                         "call cancelled",
                                         "call sent again",
                                         "server cancelled a call",
                                         "server drained while in use",
                                         "loop destroyed while in use",
                                         NULL};
    simulation_run_batch(_i, scenario, events);
}
