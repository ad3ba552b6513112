#include "observing.h"

#include <inttypes.h>
#include <oklo/http/admin.h>
#include <oklo/http/stats.h>
#include <oklo/http/url.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* ---- The command line ---- */

static const char *option_zipkin(const command_line *line) {
    oklo_url url;
    int error = oklo_url_parse(&url, oklo_slice_of(optarg));
    if (error || url.secure)
        usage_error(line, "--zipkin takes a URL such as http://127.0.0.1:9411: %s",
                    oklo_strerror(error ? error : OKLO_ENO_TRANSPORT));
    return optarg;
}

static double option_sample_rate(const command_line *line) {
    char *end;
    double rate = strtod(optarg, &end);
    if (*end || end == optarg || !(rate >= 0 && rate <= 1))
        usage_error(line, "--sample takes a number from 0 to 1, not '%s'", optarg);
    return rate > 0 ? rate : -1; /* To the library, 0 would mean its default. */
}

void read_observing_option(const command_line *line, int option, observing_settings *chosen) {
    chosen->has_admin |= option == 'a';
    if (option == 'a')
        chosen->admin_port = (uint16_t)option_number(line, 0, UINT16_MAX);
    else if (option == 'z')
        chosen->zipkin = option_zipkin(line);
    else
        chosen->sample_rate = option_sample_rate(line);
}

void check_observing(const command_line *line, observing_settings *chosen) {
    if (chosen->sample_rate != 0 && !chosen->zipkin && !chosen->has_admin)
        usage_error(line, "--sample needs --zipkin or --admin-port");
    if (chosen->sample_rate == 0 && chosen->zipkin)
        chosen->sample_rate = 1;
    chosen->program = line->program;
}

/* ---- One loop's observers ---- */

static oklo_stats_group all_loops = OKLO_STATS_GROUP;
static oklo_trace_ring *ring;
static atomic_size_t running_loops;

static void report_counts(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    observers *self = OKLO_CONTAINER_OF(task, observers, probe);
    oklo_zipkin_counts counts = oklo_zipkin_count(self->zipkin);
    oklo_stats_record(self->stats, self->sent, (int64_t)(counts.sent - self->reported.sent));
    oklo_stats_record(self->stats, self->dropped,
                      (int64_t)(counts.dropped - self->reported.dropped));
    self->reported = counts;
}

static int watch_counts(observers *self) {
    static const oklo_metric spans = {.name = "oklo_zipkin_spans_total",
                                      .help = "Spans that the collector took, or that were lost.",
                                      .labels = {"outcome"}};
    oklo_stats *stats = self->stats;
    int error = oklo_stats_find(&self->sent, stats, &spans, (const char *[]){"sent"});
    if (!error)
        error = oklo_stats_find(&self->dropped, stats, &spans, (const char *[]){"dropped"});
    if (!error)
        oklo_stats_probe(stats, &self->probe, report_counts);
    return error;
}

static int start_stats(observers *self, oklo_http_server *server) {
    int error =
        oklo_stats_create(&self->stats, self->loop, &(oklo_stats_options){.group = &all_loops});
    if (!error)
        error = oklo_http_server_add_stats(server, self->stats, self->chosen->program);
    return error || ring ? error : oklo_trace_ring_create(&ring, self->loop, 0);
}

static int start_exporter(observers *self) {
    oklo_zipkin_options options = {.url = self->chosen->zipkin};
    int error = oklo_zipkin_create(&self->zipkin, self->loop, &options);
    return error || !self->stats ? error : watch_counts(self);
}

int start_observing(observers *self, oklo_loop *loop, oklo_http_server *server,
                    const observing_settings *chosen) {
    self->chosen = chosen;
    self->loop = loop;
    int error = chosen->has_admin ? start_stats(self, server) : 0;
    if (!error && chosen->zipkin)
        error = start_exporter(self);
    if (error || (!ring && !self->zipkin))
        return error;
    oklo_tracing_options options = {
        .service = chosen->program,
        .sample_rate = chosen->sample_rate,
        .tracers = {oklo_trace_ring_tracer(ring), oklo_zipkin_tracer(self->zipkin)}};
    error = oklo_tracing_create(&self->tracing, loop, &options);
    return error ? error : oklo_http_server_add_tracing(server, self->tracing);
}

int open_admin(observers *self, bool (*is_healthy)(void *context), void *context) {
    if (!self->chosen->has_admin)
        return 0;
    oklo_http_server_options on_loopback = {.listen.port = self->chosen->admin_port};
    oklo_http_admin_options options = {.write_traces = oklo_trace_ring_write_json,
                                       .traces = ring,
                                       .is_healthy = is_healthy,
                                       .context = context,
                                       .program = self->chosen->program,
                                       .write_trace = oklo_trace_ring_write_trace};
    int error = oklo_http_server_create(&self->admin, self->loop, &on_loopback);
    return error ? error : oklo_http_route_admin(self->admin, self->stats, &options);
}

static void close_admin_if_last(oklo_loop *loop, oklo_timer *timer) {
    if (running_loops > 1)
        oklo_timer_start(loop, timer, 20 * OKLO_MILLISECOND, close_admin_if_last);
    else
        oklo_http_server_close(OKLO_CONTAINER_OF(timer, observers, closing)->admin, 0, NULL, NULL);
}

void close_admin(observers *self) {
    if (self->admin)
        close_admin_if_last(self->loop, &self->closing);
}

void announce(const observers *self, const oklo_http_server *server) {
    char text[OKLO_ADDRESS_TEXT_SIZE];
    printf("listening on %s\n", oklo_address_format(oklo_http_server_address(server), text));
    if (self->admin)
        printf("admin on %s\n", oklo_address_format(oklo_http_server_address(self->admin), text));
    (void)fflush(stdout);
}

int run_and_flush(const observers *self) {
    running_loops++;
    int error = oklo_loop_run(self->loop);
    running_loops--;
    if (error || !self->zipkin)
        return error;
    oklo_zipkin_flush(self->zipkin);
    error = oklo_loop_run(self->loop);
    oklo_zipkin_counts counts = oklo_zipkin_count(self->zipkin);
    char status[32];
    (void)snprintf(status, sizeof status, "it answered %d", counts.status);
    if (counts.dropped)
        (void)fprintf(stderr,
                      "%s: the collector did not get %" PRIu64 " of %" PRIu64 " spans: %s\n",
                      self->chosen->program, counts.dropped, counts.dropped + counts.sent,
                      counts.error == -EPROTO ? status : oklo_strerror(counts.error));
    return error;
}
