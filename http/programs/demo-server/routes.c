#include "routes.h"

#include <inttypes.h>
#include <oklo/http/multipart.h>
#include <oklo/http/sse.h>
#include <oklo/http/websocket.h>
#include <oklo/net/json.h>
#include <stdio.h>

enum { BLOCK_SIZE = 128 * 1024, STEPS_PER_SLICE = 200000 };

/* ---- At once ---- */

static void hello(oklo_http_request *request, void *context) {
    (void)context;
    static const char text[] = "Hello World\n";
    oklo_http_respond(request, 200, "text/plain", text, sizeof text - 1);
}

/* Reads the route's number. If that is out of range it answers the request, and returns false. */
static bool read_number(oklo_http_request *request, uint64_t min, uint64_t max, uint64_t *number) {
    char text[96];
    if (oklo_http_parameter(request, "number", text, sizeof text) > 0 &&
        !oklo_slice_to_number(oklo_slice_of(text), number) && *number >= min && *number <= max)
        return true;
    (void)snprintf(text, sizeof text, "Expected a whole number from %" PRIu64 " to %" PRIu64 "\n",
                   min, max);
    oklo_http_respond_text(request, 400, text);
    return false;
}

static void status(oklo_http_request *request, void *context) {
    (void)context;
    uint64_t code;
    if (read_number(request, 200, 599, &code))
        oklo_http_respond(request, (int)code, NULL, "", 0);
}

/* ---- Streamed both ways: stop reading while the client is not ---- */

static void begin_echo(oklo_http_request *request) {
    if (!request->status)
        oklo_http_begin(request, 200, "application/octet-stream", request->head->content_length);
}

static void on_echo_piece(oklo_http_request *request, oklo_slice piece, void *context) {
    (void)context;
    begin_echo(request);
    if (oklo_http_write(request, piece.data, piece.size))
        oklo_http_abort(request);
    else if (oklo_http_is_full(request))
        oklo_http_pause(request);
}

static void on_echo_drain(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_resume(request);
}

static void on_echo_end(oklo_http_request *request, void *context) {
    (void)context;
    begin_echo(request);
    oklo_http_end(request);
}

static void on_abort(oklo_http_request *request, int reason, void *context) {
    (void)reason, (void)context;
    oklo_http_abort(request);
}

static void echo(oklo_http_request *request, void *context) {
    static const oklo_http_events events = {.on_body = on_echo_piece,
                                            .on_body_end = on_echo_end,
                                            .on_drain = on_echo_drain,
                                            .on_abort = on_abort};
    oklo_http_set_events(request, &events, context);
}

/* ---- Later: the state of a request that outlives its handler ---- */

typedef struct job {
    oklo_http_request *request;
    uint64_t number;
    oklo_timer timer;
    oklo_task task;
    uint64_t current, next; /* Fibonacci numbers. */
} job;

/* Returns the request, which is still to be finished. */
static oklo_http_request *end_job(job *work) {
    oklo_http_request *request = work->request;
    oklo_timer_stop(request->loop, &work->timer);
    oklo_task_stop(&work->task);
    oklo_loop_free(request->loop, work);
    return request;
}

static void on_job_abort(oklo_http_request *request, int reason, void *work) {
    (void)request, (void)reason;
    oklo_http_abort(end_job(work));
}

static const oklo_http_events job_events = {.on_abort = on_job_abort};

/* Returns NULL if it has had to answer the request. */
static job *start_job(oklo_http_request *request, const oklo_http_events *events, uint64_t number) {
    job *work = oklo_loop_allocate(request->loop, sizeof *work);
    if (!work) {
        oklo_http_respond_text(request, 503, NULL);
        return NULL;
    }
    work->request = request;
    work->number = number;
    oklo_http_set_events(request, events, work);
    return work;
}

static job *start_numbered_job(oklo_http_request *request, const oklo_http_events *events,
                               uint64_t max) {
    uint64_t number;
    return read_number(request, 0, max, &number) ? start_job(request, events, number) : NULL;
}

static void answer_job(job *work, const char *prefix, uint64_t number) {
    char text[32];
    (void)snprintf(text, sizeof text, "%s%" PRIu64 "\n", prefix, number);
    oklo_http_respond_text(end_job(work), 200, text);
}

/* ---- From a timer ---- */

static void on_slept(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    job *work = OKLO_CONTAINER_OF(timer, job, timer);
    answer_job(work, "slept ", work->number);
}

static void sleep_for(oklo_http_request *request, void *context) {
    (void)context;
    job *work = start_numbered_job(request, &job_events, UINT32_MAX);
    if (work)
        oklo_timer_start(request->loop, &work->timer, work->number * OKLO_MILLISECOND, on_slept);
}

/* ---- From a computation, a slice each turn ---- */

static void compute_slice(oklo_loop *loop, oklo_task *task) {
    job *work = OKLO_CONTAINER_OF(task, job, task);
    for (int step = 0; step < STEPS_PER_SLICE && work->number; step++, work->number--) {
        uint64_t sum = work->current + work->next;
        work->current = work->next;
        work->next = sum;
    }
    if (work->number)
        oklo_task_defer(loop, task, compute_slice);
    else
        answer_job(work, "", work->current);
}

/* Without a limit, a patient client could keep a processor busy for centuries. */
static void on_too_long(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    oklo_http_respond_text(end_job(OKLO_CONTAINER_OF(timer, job, timer)), 503,
                           "Gave up after a minute\n");
}

static void fibonacci(oklo_http_request *request, void *context) {
    (void)context;
    job *work = start_numbered_job(request, &job_events, UINT64_MAX);
    if (!work)
        return;
    work->next = 1;
    oklo_timer_start(request->loop, &work->timer, 60 * OKLO_SECOND, on_too_long);
    compute_slice(request->loop, &work->task);
}

/* ---- As fast as the client reads ---- */

static void produce_bytes(oklo_http_request *request, void *context) {
    job *work = context;
    char block[BLOCK_SIZE];
    memset(block, 'x', work->number < sizeof block ? (size_t)work->number : sizeof block);
    while (work->number && !oklo_http_is_full(request)) {
        size_t size = work->number < sizeof block ? (size_t)work->number : sizeof block;
        if (oklo_http_write(request, block, size))
            return; /* on_abort follows. */
        work->number -= size;
    }
    if (!work->number)
        oklo_http_end(end_job(work));
}

static void bytes(oklo_http_request *request, void *context) {
    (void)context;
    static const oklo_http_events events = {.on_drain = produce_bytes, .on_abort = on_job_abort};
    job *work = start_numbered_job(request, &events, UINT64_MAX);
    if (!work)
        return;
    if (oklo_http_begin(request, 200, "text/plain", OKLO_HTTP_UNKNOWN_LENGTH) ||
        !oklo_http_sends_body(request))
        work->number = 0;
    produce_bytes(request, work);
}

/* ---- Server-sent events ---- */

typedef struct ticker {
    oklo_loop *loop;
    oklo_sse *sse;
    oklo_timer timer;
    uint64_t number;
} ticker;

static void send_tick(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    ticker *ticks = OKLO_CONTAINER_OF(timer, ticker, timer);
    char id[24], text[32];
    (void)snprintf(id, sizeof id, "%" PRIu64, ++ticks->number);
    (void)snprintf(text, sizeof text, "tick %s", id);
    oklo_sse_send(ticks->sse, &(oklo_sse_event){.data = oklo_slice_of(text), .id = id});
}

static void on_events_close(oklo_sse *sse, int error, void *context) {
    (void)sse, (void)error;
    ticker *ticks = context;
    oklo_timer_stop(ticks->loop, &ticks->timer);
    oklo_loop_free(ticks->loop, ticks);
}

static void events(oklo_http_request *request, void *context) {
    (void)context;
    oklo_loop *loop = request->loop;
    ticker *ticks = oklo_loop_allocate(loop, sizeof *ticks);
    if (!ticks) {
        oklo_http_respond_text(request, 503, NULL);
        return;
    }
    ticks->loop = loop;
    oklo_slice_to_number(oklo_sse_last_id(request), &ticks->number);
    oklo_sse_options options = {.on_close = on_events_close, .context = ticks};
    if (oklo_sse_open(&ticks->sse, request, &options)) {
        oklo_loop_free(loop, ticks);
        return;
    }
    oklo_timer_repeat(loop, &ticks->timer, OKLO_SECOND, send_tick);
    send_tick(loop, &ticks->timer);
}

/* ---- A WebSocket: stop reading while the client is not ---- */

static void echo_message(oklo_websocket *websocket, oklo_slice data, bool is_text, void *context) {
    (void)context;
    if (is_text)
        oklo_websocket_send_text(websocket, data);
    else
        oklo_websocket_send_binary(websocket, data);
    if (oklo_websocket_is_full(websocket))
        oklo_websocket_pause(websocket);
}

static void resume_messages(oklo_websocket *websocket, void *context) {
    (void)context;
    oklo_websocket_resume(websocket);
}

static const char *const echo_protocols[] = {"echo", NULL};
static const oklo_websocket_handler websocket_echo = {
    .on_message = echo_message, .on_drain = resume_messages, .protocols = echo_protocols};

/* ---- A form of any size, of which only a summary is kept ---- */

typedef struct form_summary {
    oklo_buffer text;
    oklo_json json;
    uint64_t part_size;
} form_summary;

static void on_part(oklo_http_request *request, const oklo_multipart_part *part, void *context) {
    (void)request;
    form_summary *summary = context;
    summary->part_size = 0;
    oklo_json_open(&summary->json, NULL, '{');
    oklo_json_string(&summary->json, "name", oklo_slice_of(part->name));
    if (part->filename)
        oklo_json_string(&summary->json, "filename", oklo_slice_of(part->filename));
}

static void on_part_data(oklo_http_request *request, oklo_slice piece, void *summary) {
    (void)request;
    ((form_summary *)summary)->part_size += piece.size;
}

static void on_part_end(oklo_http_request *request, void *context) {
    (void)request;
    form_summary *summary = context;
    oklo_json_number(&summary->json, "bytes", (double)summary->part_size);
    oklo_json_close(&summary->json, '}');
}

static void on_form_end(oklo_http_request *request, int error, void *context) {
    form_summary *summary = context;
    oklo_json_close(&summary->json, ']');
    if (error == -ENOMEM || (!error && summary->json.error)) {
        oklo_http_respond_text(request, 503, NULL);
    } else if (error) {
        char text[128];
        (void)snprintf(text, sizeof text, "%s\n", oklo_strerror(error));
        oklo_http_respond_text(request, 400, text);
    } else {
        oklo_http_respond(request, 200, "application/json", summary->text.data, summary->text.size);
    }
    oklo_buffer_free(summary->json.loop, &summary->text);
    oklo_loop_free(summary->json.loop, summary);
}

static void upload(oklo_http_request *request, void *context) {
    (void)context;
    static const oklo_multipart_handler form = {.on_part = on_part,
                                                .on_data = on_part_data,
                                                .on_part_end = on_part_end,
                                                .on_end = on_form_end};
    form_summary *summary = oklo_loop_allocate(request->loop, sizeof *summary);
    if (!summary) {
        oklo_http_respond_text(request, 503, NULL);
        return;
    }
    summary->json = (oklo_json){.loop = request->loop, .buffer = &summary->text};
    oklo_json_open(&summary->json, NULL, '[');
    int error = oklo_http_read_multipart(request, &form, summary);
    if (error)
        on_form_end(request, error, summary);
}

int add_routes(oklo_http_server *server) {
    static const struct {
        const char *pattern;
        oklo_http_handler *handler;
    } routes[] = {
        {"/", hello},
        {"/status/:number", status},
        {"/sleep/:number", sleep_for},
        {"/fib/:number", fibonacci},
        {"/bytes/:number", bytes},
        {"/events", events},
    };
    int error = oklo_http_route_stream(server, NULL, "/echo", echo, NULL);
    if (!error)
        error = oklo_http_route_stream(server, "POST", "/upload", upload, NULL);
    if (!error)
        error = oklo_http_route_websocket(server, "/ws/echo", &websocket_echo, NULL);
    for (size_t i = 0; !error && i < sizeof routes / sizeof *routes; i++)
        error = oklo_http_route(server, "GET", routes[i].pattern, routes[i].handler, NULL);
    return error;
}
