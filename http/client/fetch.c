/* A fetch's life: starting, its attempts, its deadlines, and its one call of on_done. */
#include "client_private.h"

/* ---- Time ---- */

void oklo_fetch_end_phase(oklo_http_fetch *fetch, oklo_time *timing) {
    oklo_time now = oklo_loop_now(fetch->client->loop);
    *timing += now - fetch->phase_began;
    fetch->response.timings.total += now - fetch->phase_began;
    fetch->phase_began = now;
}

/* The pool says how much of the wait for a connection was work. The rest was queueing. */
static void end_leasing(oklo_http_fetch *fetch) {
    oklo_http_timings *timings = &fetch->response.timings;
    oklo_time waited = 0;
    oklo_fetch_end_phase(fetch, &waited);
    oklo_time resolving = OKLO_MIN(fetch->lease.resolve_time, waited);
    oklo_time connecting = OKLO_MIN(fetch->lease.connect_time, waited - resolving);
    timings->resolve += resolving;
    timings->connect += connecting;
    timings->queue += waited - resolving - connecting;
}

static void on_deadline(oklo_loop *loop, oklo_timer *timer) {
    oklo_http_fetch *fetch = OKLO_CONTAINER_OF(timer, oklo_http_fetch, timer);
    /* A fetch that found no free descriptor is queued again, where total_timeout does not run. */
    if (!oklo_lease_has_place(&fetch->lease) && oklo_loop_now(loop) < fetch->request.deadline)
        oklo_timer_start_at(loop, timer, fetch->request.deadline, on_deadline);
    else
        oklo_fetch_finish(fetch, OKLO_EDEADLINE);
}

static void watch_deadlines(oklo_http_fetch *fetch) {
    const oklo_http_timings *timings = &fetch->response.timings;
    oklo_time allowed = fetch->client->options.total_timeout;
    oklo_time deadline = fetch->request.deadline;
    if (deadline == OKLO_NEVER && allowed == OKLO_NEVER)
        return;
    if (oklo_lease_has_place(&fetch->lease) && allowed != OKLO_NEVER) {
        oklo_time left = allowed - OKLO_MIN(allowed, timings->total - timings->queue);
        deadline = OKLO_MIN(deadline, oklo_time_add(fetch->phase_began, left));
    }
    oklo_timer_start_at(fetch->client->loop, &fetch->timer, deadline, on_deadline);
}

void oklo_fetch_lift_deadline(oklo_http_fetch *fetch) {
    fetch->request.deadline = OKLO_NEVER;
    oklo_timer_stop(fetch->client->loop, &fetch->timer);
    watch_deadlines(fetch);
}

void oklo_fetch_watch_stream(oklo_http_fetch *fetch) {
    const oklo_http_client *client = fetch->client;
    bool receiving = fetch->attempt.state == OKLO_FETCH_RECEIVING;
    bool transferring =
        fetch->attempt.state >= OKLO_FETCH_RECEIVING || fetch->attempt.upload == OKLO_UPLOAD_OPEN;
    bool paused = receiving && fetch->callbacks.paused;
    const oklo_stream_handler *handler = transferring ? &client->transferring : &client->awaiting;
    oklo_stream_set_handler(fetch->lease.stream, paused ? &client->paused : handler, fetch);
    if (paused)
        oklo_stream_pause(fetch->lease.stream);
}

void oklo_fetch_restart_stall_timeout(oklo_http_fetch *fetch) {
    oklo_time now = oklo_loop_now(fetch->client->loop);
    oklo_stream_set_deadline(fetch->lease.stream,
                             oklo_time_add(now, fetch->client->options.stall_timeout));
}

/* ---- Ending ---- */

void oklo_fetch_end_attempt(oklo_http_fetch *fetch, bool reusable) {
    oklo_http_timings *timings = &fetch->response.timings;
    if (fetch->attempt.state == OKLO_FETCH_LEASING)
        end_leasing(fetch);
    else if (fetch->attempt.state == OKLO_FETCH_TUNNELLING)
        oklo_fetch_end_phase(fetch, &timings->connect);
    else if (fetch->attempt.state == OKLO_FETCH_AWAITING)
        oklo_fetch_end_phase(fetch, &timings->wait);
    else
        oklo_fetch_end_phase(fetch, &timings->transfer);
    fetch->attempt.state = OKLO_FETCH_ENDED;
    oklo_task_stop(&fetch->task);
    oklo_timer_stop(fetch->client->loop, &fetch->timer);
    if (reusable)
        oklo_pool_release(&fetch->lease);
    else
        oklo_pool_discard(&fetch->lease);
}

static void forget_head(oklo_http_response *response) {
    response->reason = response->bad_line = oklo_slice_of("");
    response->fields = response->trailers = (oklo_http_fields){0};
}

void oklo_fetch_finish(oklo_http_fetch *fetch, int error) {
    if (fetch->attempt.state != OKLO_FETCH_ENDED)
        oklo_fetch_end_attempt(fetch, false);
    /* If it ended in an earlier callback, the input that held its head may be gone. */
    if (fetch->attempt.error) {
        oklo_task_stop(&fetch->task);
        forget_head(&fetch->response);
    }
    if (error)
        fetch->response.body = oklo_slice_of("");
    fetch->callbacks.on_done(&fetch->response, error, fetch->callbacks.context);
    oklo_client_give_fetch(fetch);
}

static void on_failed(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_http_fetch *fetch = OKLO_CONTAINER_OF(task, oklo_http_fetch, task);
    oklo_fetch_finish(fetch, fetch->attempt.error);
}

void oklo_fetch_fail_later(oklo_http_fetch *fetch, int error) {
    if (fetch->attempt.state == OKLO_FETCH_ENDED)
        return;
    oklo_fetch_end_attempt(fetch, false);
    fetch->attempt.error = error;
    oklo_task_defer(fetch->client->loop, &fetch->task, on_failed);
}

void oklo_http_fetch_cancel(oklo_http_fetch *fetch) {
    oklo_fetch_fail_later(fetch, -ECANCELED);
}

void oklo_fetch_refuse_response(oklo_http_fetch *fetch) {
    if (fetch->attempt.state != OKLO_FETCH_SENDING)
        oklo_http_fetch_cancel(fetch);
}

bool oklo_fetch_is_stale(const oklo_http_fetch *fetch) {
    return fetch->attempt.is_stale;
}

const oklo_http_response *oklo_fetch_response(const oklo_http_fetch *fetch) {
    return &fetch->response;
}

/* ---- Attempts ---- */

static void on_lease(oklo_lease *lease, int error) {
    oklo_http_fetch *fetch = OKLO_CONTAINER_OF(lease, oklo_http_fetch, lease);
    if (error) {
        oklo_fetch_finish(fetch, error);
        return;
    }
    end_leasing(fetch);
    watch_deadlines(fetch);
    oklo_fetch_use_connection(fetch);
}

static int begin_attempt(oklo_http_fetch *fetch) {
    oklo_http_response *response = &fetch->response;
    forget_head(response);
    response->body = oklo_slice_of("");
    response->status = 0;
    response->content_length = response->bytes_received = 0;
    fetch->attempt = (oklo_fetch_attempt){.state = OKLO_FETCH_ENDED}; /* Until it has a lease. */
    fetch->lease.callback = on_lease;

    int error = oklo_fetch_acquire(fetch);
    if (error)
        return error;
    fetch->attempt.state = OKLO_FETCH_LEASING;
    watch_deadlines(fetch);
    if (fetch->lease.stream)
        oklo_fetch_use_connection(fetch);
    return 0;
}

void oklo_fetch_try_again(oklo_http_fetch *fetch, bool on_new_connection) {
    oklo_fetch_drop_reader(fetch);
    fetch->lease.fresh = on_new_connection;
    int error = begin_attempt(fetch);
    if (error)
        oklo_fetch_finish(fetch, error);
}

int oklo_fetch_start(oklo_http_fetch **result, oklo_http_client *client,
                     const oklo_http_fetch_options *options, const oklo_raw_request *raw) {
    if (result)
        *result = NULL;
    if (client->destroyed || oklo_loop_is_closing(client->loop))
        return -ECANCELED;
    oklo_http_fetch *fetch = oklo_client_take_fetch(client);
    if (!fetch)
        return -ENOMEM;
    /* The caller may have worked or blocked for long, and that is not the server's time. */
    fetch->phase_began = oklo_loop_read_clock(client->loop);
    fetch->lease.fresh = raw && raw->on_new_connection;
    int error = oklo_fetch_copy_options(fetch, options, raw);
    if (!error)
        error = begin_attempt(fetch);
    if (error)
        oklo_client_give_fetch(fetch);
    else if (result)
        *result = fetch;
    return error;
}

int oklo_http_fetch_start(oklo_http_fetch **fetch, oklo_http_client *client,
                          const oklo_http_fetch_options *options) {
    return oklo_fetch_start(fetch, client, options, NULL);
}

int oklo_http_get(oklo_http_client *client, const char *url, oklo_http_done_callback *on_done,
                  void *context) {
    oklo_http_fetch_options options = {.url = url, .on_done = on_done, .context = context};
    return oklo_http_fetch_start(NULL, client, &options);
}

/* ---- A connection that fails ---- */

/* A server may close an idle connection just as a request sets out on it. The retry is on a new
 * connection, so there cannot be a second. */
static bool is_stale_connection(const oklo_http_fetch *fetch, int error) {
    bool hung_up = error == OKLO_ECLOSED || error == -ECONNRESET || error == -EPIPE ||
                   error == OKLO_ETRANSPORT || error == OKLO_ETRUNCATED;
    return hung_up && fetch->lease.reused && !fetch->attempt.reader && !fetch->callbacks.on_drain &&
           oklo_http_is_idempotent(fetch->request.method);
}

static void on_close(oklo_stream *stream, int reason, void *context) {
    (void)stream;
    oklo_http_fetch *fetch = context;
    int error = OKLO_OR_DEFAULT(reason, OKLO_ECLOSED);
    fetch->attempt.is_stale = is_stale_connection(fetch, error);
    if (!fetch->attempt.is_stale || fetch->request.no_retry) {
        oklo_fetch_finish(fetch, error);
        return;
    }
    oklo_fetch_end_attempt(fetch, false);
    oklo_fetch_try_again(fetch, true);
}

static void on_end(oklo_stream *stream, oklo_slice unused, void *context) {
    oklo_http_fetch *fetch = context;
    if (fetch->attempt.state < OKLO_FETCH_RECEIVING)
        on_close(stream, unused.size ? OKLO_ETRUNCATED : OKLO_ECLOSED, fetch);
    else if (fetch->attempt.reader->parser.done ||
             fetch->attempt.reader->parser.head.framing == OKLO_HTTP_UNTIL_CLOSE)
        oklo_fetch_complete(fetch);
    else
        oklo_fetch_finish(fetch, OKLO_ETRUNCATED);
}

static void on_timeout(oklo_stream *stream, void *context) {
    (void)stream;
    oklo_http_fetch *fetch = context;
    if (fetch->attempt.upload == OKLO_UPLOAD_OPEN) /* It is the caller who has written nothing. */
        oklo_fetch_finish(fetch, -ETIMEDOUT);
    else if (fetch->attempt.state == OKLO_FETCH_RECEIVING)
        oklo_fetch_finish(fetch, OKLO_EREAD_TIMEOUT);
    else
        oklo_fetch_finish(fetch, OKLO_ERESPONSE_TIMEOUT);
}

void oklo_fetch_set_up_handlers(oklo_http_client *client) {
    client->transferring = (oklo_stream_handler){
        .on_data = oklo_fetch_on_data,
        .on_end = on_end,
        .on_drain = oklo_fetch_on_drain,
        .on_timeout = on_timeout,
        .on_close = on_close,
        .read_timeout = client->options.stall_timeout,
        .write_timeout = client->options.stall_timeout,
        .input_limit = SIZE_MAX, /* The parser has limits. */
        .input_before_failure = true,
    };
    client->awaiting = client->paused = client->transferring;
    client->paused.write_timeout = OKLO_NEVER;
    client->awaiting.read_timeout = client->options.response_timeout;
}
