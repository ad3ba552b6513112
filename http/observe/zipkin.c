#include "../zipkin.h"

#include "../../net/service/trace_json.h"
#include "../../net/text/text_private.h"
#include "../../reactor/resource_private.h"
#include "../url.h"

static const char usual_path[] = "/api/v2/spans";

struct oklo_zipkin {
    oklo_resource resource;
    oklo_loop *loop;
    size_t holders; /* Its owner until it is destroyed, and each oklo_tracing that records here. */
    oklo_http_client *client;
    oklo_time interval, timeout;
    size_t max_batch;

    oklo_buffer batch;     /* A JSON array that is still open. */
    uint64_t batched;      /* The spans in it. */
    uint64_t under_way;    /* Those of the batch being sent, if there is one. */
    oklo_time due_at;      /* When the batch is to go. */
    oklo_time flush_until; /* 0, unless a flush waits for the batch under way. */
    oklo_timer timer;
    bool failing;
    oklo_zipkin_counts counts;
    char url[];
};

static void send_batch(oklo_zipkin *zipkin, oklo_time deadline);
static void free_if_unused(oklo_zipkin *zipkin);

static void drop(oklo_zipkin *zipkin, uint64_t spans, int error) {
    zipkin->counts.dropped += spans;
    zipkin->counts.error = error;
}

static void on_due(oklo_loop *loop, oklo_timer *timer) {
    oklo_zipkin *zipkin = OKLO_CONTAINER_OF(timer, oklo_zipkin, timer);
    send_batch(zipkin, oklo_time_add(oklo_loop_now(loop), zipkin->timeout));
}

/* Even a batch that goes early goes by the timer, so that it comes after the turn's I/O. */
static void schedule(oklo_zipkin *zipkin) {
    if (zipkin->under_way || !zipkin->batched)
        return;
    bool goes_early = !zipkin->failing && zipkin->batch.size >= zipkin->max_batch / 8;
    oklo_timer_start_at(zipkin->loop, &zipkin->timer, goes_early ? 0 : zipkin->due_at, on_due);
}

/* ---- Sending ---- */

static void conclude(oklo_zipkin *zipkin, int error) {
    if (error)
        drop(zipkin, zipkin->under_way, error);
    else
        zipkin->counts.sent += zipkin->under_way;
    zipkin->under_way = 0;
    zipkin->failing = error != 0;
}

static void ignore_body(oklo_http_fetch *fetch, oklo_slice piece, void *context) {
    (void)fetch, (void)piece, (void)context;
}

static void on_done(const oklo_http_response *response, int error, void *context) {
    oklo_zipkin *zipkin = context;
    if (!error && response->status / 100 != 2) {
        zipkin->counts.status = response->status;
        error = -EPROTO;
    }
    conclude(zipkin, error);
    if (zipkin->flush_until)
        send_batch(zipkin, zipkin->flush_until);
    else
        schedule(zipkin);
    free_if_unused(zipkin);
}

static void send_batch(oklo_zipkin *zipkin, oklo_time deadline) {
    oklo_timer_stop(zipkin->loop, &zipkin->timer);
    zipkin->flush_until = 0;
    if (!zipkin->batched)
        return;
    int error = oklo_buffer_append(zipkin->loop, &zipkin->batch, "]", 1);
    oklo_http_field type = {oklo_slice_of("Content-Type"), oklo_slice_of("application/json")};
    /* B3's "do not sample" keeps a traced proxy from making spans about spans. */
    oklo_http_field fields[] = {type, {oklo_slice_of("b3"), oklo_slice_of("0")}};
    oklo_http_fetch_options options = {.url = zipkin->url,
                                       .method = "POST",
                                       .fields = {fields, OKLO_COUNT(fields)},
                                       .body = oklo_buffer_slice(&zipkin->batch),
                                       .on_body = ignore_body,
                                       .on_done = on_done,
                                       .context = zipkin,
                                       .no_redirects = true, /* Most would turn it into a GET. */
                                       .deadline = deadline};
    if (!error)
        error = oklo_http_fetch_start(NULL, zipkin->client, &options);
    zipkin->under_way = zipkin->batched;
    zipkin->batched = zipkin->batch.size = 0;
    if (error)
        conclude(zipkin, error);
}

void oklo_zipkin_flush(oklo_zipkin *zipkin) {
    if (!zipkin)
        return;
    zipkin->flush_until = oklo_time_add(oklo_loop_now(zipkin->loop), zipkin->timeout);
    if (!zipkin->under_way)
        send_batch(zipkin, zipkin->flush_until);
}

/* ---- Batching ---- */

static int append(oklo_zipkin *zipkin, const oklo_span_record *span) {
    size_t before = zipkin->batch.size;
    if (before >= zipkin->max_batch)
        return OKLO_EQUEUE_FULL;
    oklo_json json = {.loop = zipkin->loop, .buffer = &zipkin->batch};
    json.error = oklo_buffer_append(zipkin->loop, &zipkin->batch, before ? "," : "[", 1);
    oklo_span_write_json(span, &json);
    if (json.error)
        zipkin->batch.size = before;
    return json.error;
}

static void record(const oklo_span_record *span, void *context) {
    oklo_zipkin *zipkin = context;
    int error = append(zipkin, span);
    if (error) {
        drop(zipkin, 1, error);
        return;
    }
    if (!zipkin->batched++)
        zipkin->due_at = oklo_time_add(oklo_loop_now(zipkin->loop), zipkin->interval);
    schedule(zipkin);
}

static void on_use(bool in_use, void *context) {
    oklo_zipkin *zipkin = context;
    if (in_use)
        zipkin->holders++;
    else
        oklo_zipkin_destroy(zipkin);
}

oklo_tracer oklo_zipkin_tracer(oklo_zipkin *zipkin) {
    return zipkin ? (oklo_tracer){record, zipkin, on_use} : (oklo_tracer){0};
}

oklo_zipkin_counts oklo_zipkin_count(const oklo_zipkin *zipkin) {
    oklo_zipkin_counts counts = zipkin->counts;
    counts.pending = zipkin->batched + zipkin->under_way;
    return counts;
}

/* ---- Its life ---- */

static void free_zipkin(oklo_resource *resource) {
    oklo_zipkin *zipkin = OKLO_CONTAINER_OF(resource, oklo_zipkin, resource);
    oklo_resource_detach(resource);
    oklo_timer_stop(zipkin->loop, &zipkin->timer);
    oklo_buffer_free(zipkin->loop, &zipkin->batch);
    oklo_loop_free(zipkin->loop, zipkin);
}

/* The loop's teardown frees the exporter and its client by itself. */
static void free_if_unused(oklo_zipkin *zipkin) {
    if (zipkin->holders || zipkin->under_way || oklo_loop_is_closing(zipkin->loop))
        return;
    oklo_http_client_destroy(zipkin->client);
    free_zipkin(&zipkin->resource);
}

void oklo_zipkin_destroy(oklo_zipkin *zipkin) {
    if (!zipkin || --zipkin->holders)
        return;
    oklo_zipkin_flush(zipkin);
    free_if_unused(zipkin);
}

/* After a fork, the parent sends the spans that were waiting. */
static int forget_batch(oklo_resource *resource) {
    oklo_zipkin *zipkin = OKLO_CONTAINER_OF(resource, oklo_zipkin, resource);
    zipkin->batched = zipkin->batch.size = 0;
    return 0;
}

static void write_url(char *out, const char *given, const oklo_url *url) {
    out = oklo_put_text(out, given);
    if (url->path.size <= 1 && !url->query.data && !url->fragment.data)
        oklo_put_text(out - url->path.size, usual_path);
}

int oklo_zipkin_create(oklo_zipkin **zipkin, oklo_loop *loop, const oklo_zipkin_options *options) {
    static const oklo_resource_type type = {.free = free_zipkin, .after_fork = forget_batch};
    *zipkin = NULL;
    oklo_url url;
    int error =
        options && options->url ? oklo_url_parse(&url, oklo_slice_of(options->url)) : -EINVAL;
    if (error)
        return error;
    if (url.secure && !options->client.tls)
        return OKLO_ENO_TRANSPORT;
    oklo_zipkin *self =
        oklo_loop_allocate(loop, sizeof *self + strlen(options->url) + sizeof usual_path);
    error = self ? oklo_http_client_create(&self->client, loop, &options->client) : -ENOMEM;
    if (error) {
        oklo_loop_free(loop, self);
        return error;
    }
    self->loop = loop;
    self->holders = 1;
    self->interval = OKLO_OR_DEFAULT(options->interval, OKLO_SECOND);
    self->timeout = OKLO_OR_DEFAULT(options->timeout, 2 * OKLO_SECOND);
    self->max_batch = OKLO_OR_DEFAULT(options->max_batch, (size_t)1024 * 1024);
    write_url(self->url, options->url, &url);
    oklo_timer_set_background(loop, &self->timer, true);
    oklo_resource_attach(loop, &self->resource, &type);
    *zipkin = self;
    return 0;
}
