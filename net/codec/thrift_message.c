/* Thrift's frames, envelopes and application exceptions. Words are 32 bits, high byte first, and a
 * string is its size and its bytes.
 *
 *     strict   size of the rest, 0x8001 0x00 type, name, sequence id, body
 *     old      size of the rest, name, type as one byte, sequence id, body */
#include "thrift_private.h"

#include "../text/text_private.h"
#include "frame_private.h"

#define STRICT_FLAG 0x80000000U
#define VERSION_1 0x80010000U

enum { WORD = 4, FIELD_HEAD = 3 };

/* A field's type byte and 16-bit id, as one number. */
enum { STOP = 0, TEXT_FIELD = 11 << 16 | 1, KIND_FIELD = 8 << 16 | 2 };

/* ---- Reading ---- */

/* Reading past the end gives zeros, and sets `overrun`. */
typedef struct reader {
    oklo_slice rest;
    bool overrun;
} reader;

static oklo_slice read_bytes(reader *input, size_t size) {
    input->overrun |= size > input->rest.size;
    oklo_slice bytes = {input->rest.data, input->overrun ? 0 : size};
    oklo_slice_skip(&input->rest, bytes.size);
    return bytes;
}

static uint32_t read_number(reader *input, size_t size) {
    oklo_slice bytes = read_bytes(input, size);
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (unsigned char)bytes.data[i];
    return number;
}

int oklo_thrift_scan(oklo_slice input, oklo_frame *frame) {
    uint32_t size = read_number(&(reader){.rest = input}, WORD);
    if (size & STRICT_FLAG) /* Likely a peer that does not use the framed transport. */
        return OKLO_EFRAME;
    frame->size = WORD + (size_t)size;
    return input.size < frame->size ? -EAGAIN : 0;
}

/* Fields are written in order, so any that a peer has added come after the two that matter. */
static void read_exception(reader *input, oklo_thrift_message *message) {
    message->body = oklo_slice_of("");
    message->exception = OKLO_THRIFT_UNKNOWN;
    for (uint32_t type; (type = read_number(input, 1)) != STOP;) {
        uint32_t field = type << 16 | read_number(input, 2);
        if (field == TEXT_FIELD)
            message->body = read_bytes(input, read_number(input, WORD));
        else if (field == KIND_FIELD)
            message->exception = (int32_t)read_number(input, WORD);
        else
            break;
    }
}

int oklo_thrift_read(oklo_slice frame, oklo_thrift_message *message) {
    reader input = {.rest = frame};
    read_bytes(&input, WORD);
    uint32_t first = read_number(&input, WORD);
    bool is_strict = first & STRICT_FLAG;
    if (is_strict && (first & 0xffff0000U) != VERSION_1)
        return OKLO_EFRAME;
    message->name = read_bytes(&input, is_strict ? read_number(&input, WORD) : first);
    message->type = (oklo_thrift_type)(is_strict ? first & 0xff : read_number(&input, 1));
    message->sequence = read_number(&input, WORD);
    message->body = input.rest;
    bool is_empty = !input.rest.size;
    if (message->type == OKLO_THRIFT_EXCEPTION)
        read_exception(&input, message);
    return input.overrun || is_empty ? OKLO_EFRAME : 0;
}

oklo_slice oklo_thrift_bare_method(oklo_slice method) {
    oklo_slice rest = method;
    oklo_slice_cut(&rest, ':');
    return rest.size ? rest : method;
}

/* ---- Writing ---- */

static char *put_number(char *out, size_t number, size_t size) {
    for (size_t i = 0; i < size; i++)
        out[i] = (char)(number >> 8 * (size - 1 - i));
    return out + size;
}

int oklo_thrift_write(oklo_stream *stream, const oklo_thrift_message *message) {
    if (message->body.size > OKLO_MAX_FRAME)
        return OKLO_EFRAME_TOO_LARGE;
    /* The bytes that go before the name, between it and the body, and after the body. */
    char head[3 * WORD];
    char middle[WORD + FIELD_HEAD + WORD];
    char tail[FIELD_HEAD + WORD + 1];
    oklo_slice parts[] = {
        {head, sizeof head}, message->name, {middle, WORD}, message->body, {tail, 0}};
    char *out = put_number(middle, message->sequence, WORD);
    if (message->type == OKLO_THRIFT_EXCEPTION) {
        put_number(put_number(out, TEXT_FIELD, FIELD_HEAD), message->body.size, WORD);
        out = put_number(tail, KIND_FIELD, FIELD_HEAD);
        *put_number(out, (uint32_t)message->exception, WORD) = STOP;
        parts[2].size = sizeof middle;
        parts[4].size = sizeof tail;
    }
    size_t size = 0;
    for (size_t i = 0; i < OKLO_COUNT(parts); i++)
        size += parts[i].size;
    out = put_number(head, size - WORD, WORD);
    put_number(put_number(out, VERSION_1 | message->type, WORD), message->name.size, WORD);
    int error = 0;
    for (size_t i = 0; i < OKLO_COUNT(parts) && !error; i++)
        error = parts[i].size ? oklo_stream_write(stream, parts[i].data, parts[i].size) : 0;
    return error;
}

/* ---- Requests and replies in memory ---- */

oklo_thrift_request *oklo_thrift_copy_request(oklo_loop *loop, const oklo_thrift_request *request) {
    oklo_thrift_request *copy = oklo_loop_reallocate(
        loop, NULL, sizeof *copy + request->method.size + request->arguments.size);
    if (!copy)
        return NULL;
    char *method = (char *)(copy + 1);
    char *arguments = oklo_put_slice(method, request->method);
    oklo_put_slice(arguments, request->arguments);
    *copy = *request;
    copy->method.data = method;
    copy->arguments.data = arguments;
    return copy;
}

/* Its address marks a result as a Thrift exception. */
static void free_exception(oklo_loop *loop, void *reply) {
    oklo_loop_free(loop, reply);
}

bool oklo_thrift_is_exception(const oklo_result *result) {
    return result->error && result->destroy == free_exception;
}

oklo_result oklo_thrift_result(oklo_loop *loop, oklo_slice result) {
    oklo_thrift_reply *reply = oklo_loop_reallocate(loop, NULL, sizeof *reply + result.size);
    if (!reply)
        return (oklo_result){.error = -ENOMEM};
    char *bytes = (char *)(reply + 1);
    oklo_put_slice(bytes, result);
    *reply = (oklo_thrift_reply){.result = {bytes, result.size}, .text = ""};
    return (oklo_result){.value = reply, .destroy = oklo_loop_free};
}

oklo_result oklo_thrift_make_exception(oklo_loop *loop, int32_t kind, oklo_slice text) {
    oklo_thrift_reply *reply = oklo_loop_allocate(loop, sizeof *reply + text.size + 1);
    if (!reply)
        return (oklo_result){.error = -ENOMEM};
    char *copy = (char *)(reply + 1);
    for (size_t i = 0; i < text.size; i++)
        copy[i] = (char)(oklo_is_control(text.data[i]) ? '?' : text.data[i]);
    *reply = (oklo_thrift_reply){.result = {"", 0}, .exception = kind, .text = copy};
    return (oklo_result){.error = OKLO_EREMOTE, .value = reply, .destroy = free_exception};
}

oklo_result oklo_thrift_exception(oklo_loop *loop, int32_t kind, const char *text) {
    return oklo_thrift_make_exception(loop, kind, oklo_slice_of(text));
}
