/* The loop's own figures: how long its turns take, and how late its timers are. */
#include "stats_private.h"

#define TICK (100 * OKLO_MILLISECOND)

static const oklo_metric loops = {
    .name = "oklo_loops", .help = "Loops in this report.", .kind = OKLO_GAUGE};
static const oklo_metric collecting = {.name = "oklo_stats_collecting",
                                       .help = "Loops on which collection is switched on.",
                                       .kind = OKLO_GAUGE};
static const oklo_metric collecting_since = {.name = "oklo_stats_collecting_timestamp_seconds",
                                             .help = "When collection was last switched on.",
                                             .kind = OKLO_GAUGE,
                                             .is_moment = true};
static const oklo_metric busy = {.name = "oklo_loop_busy_seconds_total",
                                 .help = "Time that loops have spent on anything but waiting.",
                                 .is_time = true};
static const oklo_metric turns = {.name = "oklo_loop_turn_seconds",
                                  .help = "Time from the end of one wait to the start of the next.",
                                  .kind = OKLO_HISTOGRAM,
                                  .is_time = true};
static const oklo_metric lag = {.name = "oklo_loop_lag_seconds",
                                .help = "How late a timer ran that is due ten times a second.",
                                .kind = OKLO_HISTOGRAM,
                                .is_time = true};

/* Each turn is recorded as the next begins: a hook before the wait would cost a clock reading. */
static void after_wait(oklo_loop *loop, oklo_task *task) {
    oklo_stats *stats = OKLO_CONTAINER_OF(task, oklo_stats, meter.after_wait);
    oklo_loop_meter *meter = &stats->meter;
    oklo_time length = oklo_loop_last_turn_length(loop);
    if (meter->has_turn && length != OKLO_NEVER) {
        meter->busy += length;
        oklo_stats_record(stats, meter->turns, (int64_t)length);
    }
    meter->has_turn = true;
}

static void unhook(oklo_loop_meter *meter) {
    oklo_task_stop(&meter->after_wait);
    meter->has_turn = false;
}

/* The hook costs a little in every turn, so it follows the switch. */
static void probe(oklo_loop *loop, oklo_task *task) {
    oklo_stats *stats = OKLO_CONTAINER_OF(task, oklo_stats, meter.probe);
    oklo_loop_meter *meter = &stats->meter;
    bool on = oklo_stats_is_on(stats);
    oklo_stats_set(stats, meter->collecting, on);
    if (on && !meter->is_on)
        oklo_stats_set(stats, meter->collecting_since, (int64_t)oklo_loop_peek_clock(loop));
    meter->is_on = on;
    if (meter->busy)
        oklo_stats_record(stats, meter->busy_total, (int64_t)meter->busy);
    meter->busy = 0;
    if (on)
        oklo_task_hook(loop, &meter->after_wait, OKLO_AFTER_WAIT, after_wait);
    else
        unhook(meter);
}

static void on_tick(oklo_loop *loop, oklo_timer *timer) {
    oklo_stats *stats = OKLO_CONTAINER_OF(timer, oklo_stats, meter.tick);
    oklo_time now = oklo_loop_peek_clock(loop);
    oklo_stats_record(stats, stats->meter.lag, (int64_t)(now - timer->deadline));
    oklo_timer_start_at(loop, timer, now + TICK, on_tick);
    oklo_stats_run_probes(stats);
}

int oklo_loop_meter_start(oklo_stats *stats) {
    oklo_loop_meter *meter = &stats->meter;
    oklo_series *loop_count;
    if (oklo_stats_find(&loop_count, stats, &loops, NULL) ||
        oklo_stats_find(&meter->collecting, stats, &collecting, NULL) ||
        oklo_stats_find(&meter->collecting_since, stats, &collecting_since, NULL) ||
        oklo_stats_find(&meter->busy_total, stats, &busy, NULL) ||
        oklo_stats_find(&meter->turns, stats, &turns, NULL) ||
        oklo_stats_find(&meter->lag, stats, &lag, NULL))
        return -ENOMEM;
    oklo_stats_set(stats, loop_count, 1);
    oklo_timer_set_background(stats->loop, &meter->tick, true);
    oklo_timer_start(stats->loop, &meter->tick, TICK, on_tick);
    oklo_stats_probe(stats, &meter->probe, probe);
    probe(stats->loop, &meter->probe);
    return 0;
}

void oklo_loop_meter_stop(oklo_stats *stats) {
    oklo_timer_stop(stats->loop, &stats->meter.tick);
    unhook(&stats->meter);
}
