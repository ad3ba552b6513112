/* Answering a request with a file that has been found and loaded. */
#include "files_private.h"

#include "../../net/text/text_private.h"
#include "../server/extension_private.h"

#include <unistd.h>

/* Up to this size the kernel takes a body at once, so there is no later moment to check it at. */
enum { MAX_UNCHECKED = 64 * 1024 };

static int add_range(oklo_http_request *request, oklo_file_answer answer, uint64_t total) {
    char text[5 * OKLO_NUMBER_SIZE];
    char *out =
        oklo_put_text(text, answer.size ? "Content-Range: bytes " : "Content-Range: bytes *");
    if (answer.size) {
        out = oklo_put_text(oklo_put_number(out, answer.offset, 10), "-");
        out = oklo_put_number(out, answer.offset + answer.size - 1, 10);
    }
    out = oklo_put_text(oklo_put_number(oklo_put_text(out, "/"), total, 10), "\r\n");
    return oklo_response_add_lines(request, oklo_slice_between(text, out));
}

/* Unlike whole lines, these take the place of any that a guard or a handler has added. */
static int add_validators(oklo_http_request *request, oklo_slice lines) {
    int error = 0;
    while (!error && lines.size) {
        oklo_slice value;
        oklo_slice_skip(&lines, oklo_slice_first_line(lines.data, lines.size, &value));
        oklo_slice name = oklo_slice_cut(&value, ':');
        error = oklo_http_add_field_slices(request, name, oklo_slice_trim(value));
    }
    return error;
}

static bool has_field(const oklo_http_request *request, const char *name) {
    for (oklo_slice lines = oklo_response_lines(request); lines.size; oklo_slice_cut(&lines, '\n'))
        if (oklo_slice_is_nocase(oklo_slice_cut(&lines, ':'), name))
            return true;
    return false;
}

static int add_fields(oklo_http_request *request, const oklo_file_choice *choice,
                      oklo_file_answer answer) {
    const oklo_served_file *file = choice->file;
    int error = choice->has_fields ? add_validators(request, file->validators)
                                   : oklo_response_add_lines(request, file->validators);
    /* A guard that has said "private" knows more than the route does. */
    if (!error && choice->cache_control && answer.status < 400 &&
        !(choice->has_fields && has_field(request, "Cache-Control")))
        error = oklo_http_add_field(request, "Cache-Control", choice->cache_control);
    if (!error && choice->coding && answer.status < 300)
        error = oklo_http_add_field(request, "Content-Encoding", choice->coding);
    if (!error && answer.status == 200)
        error = oklo_response_add_lines(request, oklo_slice_of("Accept-Ranges: bytes\r\n"));
    if (!error && (answer.status == 206 || answer.status == 416))
        error = add_range(request, answer, file->version.size);
    return error;
}

/* A hash of the start, the middle and the end of the part that is being sent. */
static uint64_t take_sample(const oklo_served_file *file) {
    uint64_t hash = 0;
    for (uint64_t i = 0; i <= 2; i++) {
        char bytes[512];
        uint64_t offset = file->offset + (file->size - sizeof bytes) * i / 2;
        ssize_t count = pread(file->fd, bytes, sizeof bytes, (off_t)offset);
        hash = oklo_file_hash(hash, bytes, count < 0 ? 0 : (size_t)count);
    }
    return hash;
}

/* Renaming another file over this one moves only its status time, and leaves its content whole.
 * Only the content can tell a file that was appended to from a longer one written over it. */
static bool is_intact(const oklo_served_file *file) {
    struct stat now;
    if (fstat(file->fd, &now) < 0)
        return false;
    if (now.st_size > file->status.st_size)
        return take_sample(file) == file->sample;
    return now.st_size == file->status.st_size &&
           now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec;
}

/* Without its last byte, a body made of two versions cannot pass for whole. */
static void send_last_byte(void *context) {
    oklo_served_file *file = context;
    char byte;
    if (pread(file->fd, &byte, 1, (off_t)(file->offset + file->size - 1)) == 1 && is_intact(file))
        oklo_http_write(file->request, &byte, 1);
    oklo_request_hold(file->request, false);
    oklo_http_end(file->request); /* It aborts a response that is short. */
    oklo_served_file_release(file);
}

/* The response holds a reference to the file until it has been sent. */
static int send_large(oklo_http_request *request, oklo_served_file *file, oklo_file_answer answer) {
    bool is_checked = file->fd >= 0 && answer.size > MAX_UNCHECKED && oklo_http_sends_body(request);
    if (is_checked) {
        file->request = request;
        file->offset = answer.offset;
        file->size = answer.size;
        file->sample = take_sample(file);
    }
    file->references++;
    int error =
        file->fd < 0
            ? oklo_http_write_reference(request, file->content + answer.offset, (size_t)answer.size,
                                        oklo_served_file_release, file)
            : oklo_http_write_file(request, file->fd, answer.offset, answer.size - is_checked,
                                   is_checked ? send_last_byte : oklo_served_file_release, file);
    if (error)
        file->references--;
    else if (is_checked)
        oklo_request_hold(request, true);
    else
        oklo_http_end(request);
    return error;
}

int oklo_file_send(oklo_http_request *request, const oklo_file_choice *choice) {
    oklo_served_file *file = choice->file;
    bool is_get = oklo_slice_is(request->head->method, "GET");
    oklo_file_version version = file->version;
    version.has_strong_date &= !choice->coding && !file->siblings; /* Siblings share dates. */
    /* The conditions of another method are about what its handler has done already. */
    oklo_file_answer answer = {200, 0, version.size};
    if (is_get || oklo_slice_is(request->head->method, "HEAD"))
        answer = oklo_file_choose_answer(request->head->fields, is_get, &version);
    int error = add_fields(request, choice, answer);
    if (!error && answer.status >= 300)
        return oklo_http_respond(request, answer.status, NULL, "", 0);
    if (!error && file->fd < 0 && answer.size <= OKLO_SMALL_FILE)
        return oklo_http_respond(request, answer.status, choice->type,
                                 file->content + answer.offset, (size_t)answer.size);
    if (!error)
        error = oklo_http_begin(request, answer.status, choice->type, answer.size);
    if (!error)
        error = send_large(request, file, answer);
    if (error)
        oklo_http_abort(request);
    return error;
}
