/* What a loop's streams share: their buffers, a spare backlog, and the chores that end a turn,
 * which are to send what has been gathered and to make the release and close callbacks. */
#include "stream_state_private.h"

/* ---- Backlogs ---- */

oklo_backlog *oklo_stream_need_backlog(oklo_stream *stream) {
    if (stream->backlog)
        return stream->backlog;
    oklo_stream_hub *hub = stream->hub;
    oklo_backlog *backlog =
        hub->spare ? hub->spare : oklo_loop_allocate(hub->loop, sizeof *backlog);
    hub->spare = NULL;
    if (!backlog) {
        oklo_stream_end(stream, -ENOMEM, true);
        return NULL;
    }
    *backlog = (oklo_backlog){.stream = stream, .input = backlog->input};
    backlog->input.size = 0;
    oklo_list_init(&backlog->output);
    return stream->backlog = backlog;
}

static void free_backlog(oklo_loop *loop, oklo_backlog *backlog) {
    if (backlog)
        oklo_buffer_free(loop, &backlog->input);
    oklo_loop_free(loop, backlog);
}

void oklo_stream_stop_backlog_callbacks(oklo_stream *stream) {
    oklo_task_stop(&stream->backlog->owed_callbacks);
    oklo_timer_stop(stream->hub->loop, &stream->backlog->write_timer);
}

/* Keeps it as the spare, since a stream that needed one will often need another. */
void oklo_stream_give_up_backlog(oklo_stream *stream) {
    oklo_stream_hub *hub = stream->hub;
    oklo_stream_stop_backlog_callbacks(stream);
    if (stream->backlog->input.capacity > OKLO_STREAM_READ_AHEAD)
        oklo_buffer_free(hub->loop, &stream->backlog->input);
    free_backlog(hub->loop, hub->spare);
    hub->spare = stream->backlog;
    stream->backlog = NULL;
}

/* ---- Chores and teardown ---- */

static bool do_chores(oklo_stream_hub *hub) {
    bool any = !oklo_list_is_empty(&hub->released) || !oklo_list_is_empty(&hub->ended);
    /* Streams that these callbacks end wait for the next round, and cannot starve I/O. */
    oklo_link ended;
    oklo_list_move(&ended, &hub->ended);
    oklo_stream_run_releases(hub);
    for (oklo_link *link; (link = oklo_list_pop(&ended));) {
        oklo_stream *stream = OKLO_CONTAINER_OF(link, oklo_stream, ended_link);
        if (stream->handler->on_close)
            stream->handler->on_close(stream, stream->reason, stream->context);
        free_backlog(hub->loop, stream->backlog);
        oklo_loop_free(hub->loop, stream);
    }
    return any;
}

static void on_chores(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_stream_hub *hub = OKLO_CONTAINER_OF(task, oklo_stream_hub, chores);
    if (hub->writer)
        oklo_stream_settle(hub->writer);
    do_chores(hub);
}

void oklo_stream_schedule_chores(oklo_stream_hub *hub) {
    oklo_task_defer_last(hub->loop, &hub->chores, on_chores);
}

/* Dropped output makes it a reset, so that the peer cannot take what it got for the whole. */
static void cancel_stream(oklo_stream *stream, void *context) {
    (void)context;
    oklo_stream_end(stream, -ECANCELED, oklo_stream_unsent(stream) && !stream->from_parent);
}

static void mark_from_parent(oklo_stream *stream, void *context) {
    (void)context;
    stream->from_parent = true;
}

static int hub_after_fork(oklo_resource *resource) {
    oklo_stream_hub *hub = OKLO_CONTAINER_OF(resource, oklo_stream_hub, resource);
    oklo_streams_each(hub->loop, mark_from_parent, NULL);
    return 0;
}

static bool cancel_hub(oklo_resource *resource) {
    oklo_stream_hub *hub = OKLO_CONTAINER_OF(resource, oklo_stream_hub, resource);
    oklo_streams_each(hub->loop, cancel_stream, NULL);
    return do_chores(hub);
}

static void free_hub(oklo_resource *resource) {
    oklo_stream_hub *hub = OKLO_CONTAINER_OF(resource, oklo_stream_hub, resource);
    oklo_task_stop(&hub->chores);
    free_backlog(hub->loop, hub->spare);
    oklo_loop_free(hub->loop, hub);
}

static void *create_hub(oklo_loop *loop) {
    oklo_stream_hub *hub = oklo_loop_reallocate(loop, NULL, sizeof *hub);
    if (!hub)
        return NULL;
    memset(hub, 0, offsetof(oklo_stream_hub, output)); /* Untouched pages cost no memory. */
    hub->loop = loop;
    oklo_list_init(&hub->released);
    oklo_list_init(&hub->ended);
    return hub;
}

oklo_stream_hub *oklo_stream_hub_of(oklo_loop *loop) {
    static const oklo_resource_type type = {
        .create = create_hub, .cancel = cancel_hub, .free = free_hub, .after_fork = hub_after_fork};
    return oklo_resource_shared(loop, &type);
}
