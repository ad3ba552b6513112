/* Connections that have left HTTP, and are still the server's to count, bound and drain. */
#include "server_private.h"

/* The stream's context is its new owner's. So that no owner has to keep room for a record that most
 * servers do without, the record is found through a table. */
typedef struct record {
    oklo_table_entry entry;
    oklo_http_connection *connection;
} record;

/* Mixing one word loses nothing, so no two streams have the same hash. */
static uint64_t hash_of(const oklo_stream *stream) {
    return oklo_hash_mix(0, (uintptr_t)stream);
}

static oklo_http_connection *take_record(oklo_http_server *server, const oklo_stream *stream) {
    OKLO_TABLE_EACH (entry, &server->upgraded, hash_of(stream)) {
        record *found = OKLO_CONTAINER_OF(entry, record, entry);
        oklo_http_connection *connection = found->connection;
        oklo_table_remove(&server->upgraded, entry);
        oklo_loop_free(server->loop, found);
        return connection;
    }
    return NULL;
}

static int add_record(oklo_http_exchange *exchange) {
    oklo_http_server *server = exchange->server;
    record *added = oklo_loop_allocate(server->loop, sizeof *added);
    if (!added ||
        oklo_table_add(server->loop, &server->upgraded, &added->entry, hash_of(exchange->stream))) {
        oklo_loop_free(server->loop, added);
        return -ENOMEM;
    }
    added->connection = exchange->connection;
    return 0;
}

static void on_close(oklo_stream *stream, int reason, void *context) {
    const oklo_upgrade_handler *handler =
        OKLO_CONTAINER_OF(oklo_stream_handler_of(stream), oklo_upgrade_handler, stream);
    oklo_http_server *server =
        OKLO_CONTAINER_OF(handler->stream.group, oklo_http_server, connections.group);
    handler->on_close(stream, reason, context);
    oklo_server_forget_connection(server, take_record(server, stream), reason);
}

int oklo_request_upgrade(oklo_http_request *request, const char *protocol,
                         oklo_upgrade_handler *handler, void *context, oklo_stream **stream) {
    oklo_http_exchange *exchange = oklo_exchange_of(request);
    oklo_http_server *server = exchange->server;
    const oklo_stream *recorded = exchange->connection ? exchange->stream : NULL;
    int error = oklo_connections_are_closing(&server->connections) ? -ECANCELED : 0;
    if (!error && recorded)
        error = add_record(exchange);
    if (error) {
        *stream = NULL;
        oklo_http_respond_text(request, 503, NULL);
        return error;
    }
    handler->stream.group = &server->connections.group;
    handler->stream.on_close = on_close;
    error = oklo_http_upgrade(request, protocol, &handler->stream, context, stream);
    if (error) {
        take_record(server, recorded);
    } else if (handler->on_open) {
        exchange->stream = *stream;
        handler->on_open(*stream, request, context);
        exchange->stream = NULL;
    }
    return error;
}
