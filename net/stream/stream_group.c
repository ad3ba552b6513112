/* A stream's part in its group: the memory that it charges, its stalls and its lag. */
#include "stream_state_private.h"

#include <sys/ioctl.h>

/* What a transport is taken to hold, since it cannot be measured. */
enum { SESSION_MEMORY = 16 * 1024, HANDSHAKE_MEMORY = 64 * 1024 };

/* ---- Memory ---- */

void oklo_stream_group_charge(oklo_stream_group *group, size_t *charged, size_t size) {
    group->memory = group->memory - *charged + size;
    *charged = size;
    if (group->memory >= group->high_water || !oklo_list_is_empty(&group->stalled))
        group->on_pressure(group);
}

static void charge_session(oklo_stream *stream, size_t size) {
    oklo_stream_group *group = stream->handler->group;
    group->session_memory = group->session_memory - stream->buffers->session_charged + size;
    stream->buffers->session_charged = size;
}

void oklo_stream_charge(oklo_stream *stream) {
    oklo_stream_buffers *buffers = stream->buffers;
    size_t size =
        buffers->queue_memory + (oklo_stream_unread(stream) ? buffers->input.capacity : 0);
    if (stream->handler->group && size != buffers->charged)
        oklo_stream_group_charge(stream->handler->group, &buffers->charged, size);
    if (stream->handler->group && buffers->transport)
        charge_session(stream, buffers->handshake_wants ? HANDSHAKE_MEMORY : SESSION_MEMORY);
}

size_t oklo_stream_memory(const oklo_stream *stream) {
    return stream->buffers ? stream->buffers->charged : 0;
}

/* ---- Membership ---- */

void oklo_stream_join_group(oklo_stream *stream) {
    stream->hub->grouped += stream->handler->group != NULL;
}

void oklo_stream_leave_group(oklo_stream *stream) {
    oklo_stream_group *group = stream->handler->group;
    if (!group)
        return;
    stream->hub->grouped--;
    if (group->leader == stream)
        group->leader = NULL;
    if (!stream->buffers)
        return;
    oklo_list_remove(&stream->buffers->stalled_link);
    oklo_stream_group_charge(group, &stream->buffers->charged, 0);
    charge_session(stream, 0);
}

void oklo_streams_count(oklo_loop *loop, size_t *grouped, size_t *others) {
    const oklo_stream_hub *hub = oklo_stream_hub_of(loop);
    *grouped = hub ? hub->grouped : 0;
    *others = oklo_watchers_count(loop) - *grouped + (hub ? hub->files : 0);
}

/* ---- Stalls ---- */

bool oklo_stream_ask_to_read(oklo_stream *stream) {
    oklo_stream_group *group = stream->handler->group;
    if (stream->closing || group->may_read(group, stream))
        return true;
    if (oklo_stream_need_buffers(stream))
        oklo_list_append(&group->stalled, &stream->buffers->stalled_link);
    group->on_pressure(group);
    return false;
}

oklo_stream *oklo_stream_group_first_stalled(const oklo_stream_group *group) {
    if (oklo_list_is_empty(&group->stalled))
        return NULL;
    return OKLO_CONTAINER_OF(group->stalled.next, oklo_stream_buffers, stalled_link)->stream;
}

bool oklo_stream_is_stalled(const oklo_stream *stream) {
    return stream->buffers && oklo_link_is_listed(&stream->buffers->stalled_link);
}

void oklo_stream_unstall(oklo_stream *stream) {
    if (!oklo_stream_is_stalled(stream))
        return;
    oklo_list_remove(&stream->buffers->stalled_link);
    oklo_stream_update_soon(stream);
}

size_t oklo_stream_arrived(const oklo_stream *stream) {
    int size = 0;
    ioctl(stream->watcher.fd, FIONREAD, &size);
    return (size_t)size;
}

/* ---- Lag ---- */

size_t oklo_stream_add_lag(oklo_stream *stream, size_t size) {
    size_t units = OKLO_MIN(stream->lag + size / OKLO_STREAM_LAG_UNIT, OKLO_STREAM_MAX_LAG);
    stream->lag = units & OKLO_STREAM_MAX_LAG;
    return units * OKLO_STREAM_LAG_UNIT;
}
