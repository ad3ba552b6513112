/* Feeds a request's body to the multipart parser, and its events to the user. */
#include "multipart_private.h"

#include "../server/extension_private.h"

/* Its parser follows it in the same block. */
typedef struct form_reader {
    oklo_body_reader body;
    const oklo_multipart_handler *handler;
    void *context;
    oklo_multipart_parser *parser;
} form_reader;

static void end(oklo_http_request *request, int error, oklo_body_reader *body) {
    form_reader *reader = OKLO_CONTAINER_OF(body, form_reader, body);
    oklo_request_set_reader(request, NULL);
    oklo_http_set_events(request, NULL, NULL);
    reader->handler->on_end(request, error, reader->context);
    oklo_loop_free(request->loop, reader);
}

static void on_body(oklo_http_request *request, oklo_slice input, void *context) {
    form_reader *reader = OKLO_CONTAINER_OF(context, form_reader, body);
    const oklo_multipart_handler *handler = reader->handler;
    while (input.size && !oklo_request_is_interrupted(request)) {
        oklo_slice piece;
        int event = oklo_multipart_parse(reader->parser, &input, &piece);
        if (event < 0) {
            end(request, event, &reader->body);
            return;
        }
        if (event == OKLO_PART_BEGIN && handler->on_part)
            handler->on_part(request, &reader->parser->head.part, reader->context);
        else if (event == OKLO_PART_DATA && handler->on_data)
            handler->on_data(request, piece, reader->context);
        else if (event == OKLO_PART_END && handler->on_part_end)
            handler->on_part_end(request, reader->context);
    }
    reader->body.unread = input.size;
}

static void on_body_end(oklo_http_request *request, void *context) {
    const form_reader *reader = OKLO_CONTAINER_OF(context, form_reader, body);
    end(request, oklo_multipart_outcome(reader->parser), context);
}

int oklo_http_read_multipart(oklo_http_request *request, const oklo_multipart_handler *handler,
                             void *context) {
    static const oklo_http_events events = {.on_body = on_body, .on_body_end = on_body_end};
    if (!handler->on_end)
        return -EINVAL;
    size_t size = sizeof(form_reader) + oklo_multipart_parser_size(handler);
    form_reader *reader = oklo_loop_reallocate(request->loop, NULL, size);
    if (!reader)
        return -ENOMEM;
    *reader =
        (form_reader){{.on_stop = end, .memory = size}, handler, context, (void *)(reader + 1)};
    oklo_slice type = oklo_http_fields_get(request->head->fields, "Content-Type");
    int error = oklo_multipart_parser_init(reader->parser, handler, type);
    if (!error)
        error = oklo_request_set_reader(request, &reader->body);
    if (error)
        oklo_loop_free(request->loop, reader);
    else
        oklo_http_set_events(request, &events, &reader->body);
    return error;
}
