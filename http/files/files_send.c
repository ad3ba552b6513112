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

static int add_fields(oklo_http_request *request, const char *cache_control,
                      const oklo_served_file *file, oklo_file_answer answer) {
    int error = oklo_response_add_lines(request, file->validators);
    if (!error && cache_control && answer.status < 400)
        error = oklo_http_add_field(request, "Cache-Control", cache_control);
    if (!error && answer.status == 200)
        error = oklo_response_add_lines(request, oklo_slice_of("Accept-Ranges: bytes\r\n"));
    if (!error && (answer.status == 206 || answer.status == 416))
        error = add_range(request, answer, file->version.size);
    return error;
}

/* Renaming another file over this one moves only its status time, and leaves its content whole. */
static bool is_unchanged(const oklo_served_file *file) {
    struct stat now;
    return fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
           now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec;
}

/* Without its last byte, a body made of two versions cannot pass for whole. */
static void send_last_byte(void *context) {
    oklo_served_file *file = context;
    char byte;
    if (pread(file->fd, &byte, 1, (off_t)file->last_offset) == 1 && is_unchanged(file))
        oklo_http_write(file->request, &byte, 1);
    oklo_http_end(file->request); /* It aborts a response that is short. */
    oklo_served_file_free(file);
}

static int send_from_descriptor(oklo_http_request *request, oklo_served_file *file,
                                oklo_file_answer answer) {
    int error = oklo_http_begin(request, answer.status, file->type, answer.size);
    if (error)
        return error;
    if (answer.size > MAX_UNCHECKED && oklo_http_sends_body(request)) {
        file->request = request;
        file->last_offset = answer.offset + answer.size - 1;
        return oklo_http_write_file(request, file->fd, answer.offset, answer.size - 1,
                                    send_last_byte, file);
    }
    error = oklo_http_write_file(request, file->fd, answer.offset, answer.size,
                                 oklo_served_file_free, file);
    if (!error)
        oklo_http_end(request);
    return error;
}

bool oklo_file_send(oklo_http_request *request, oklo_served_file *file, const char *cache_control) {
    bool is_get = oklo_slice_is(request->head->method, "GET");
    oklo_file_answer answer =
        oklo_file_choose_answer(request->head->fields, is_get, &file->version);
    int error = add_fields(request, cache_control, file, answer);
    if (!error && answer.status >= 300) {
        oklo_http_respond(request, answer.status, NULL, "", 0);
        return false;
    }
    if (!error && file->fd < 0) {
        oklo_http_respond(request, answer.status, file->type, file->content + answer.offset,
                          (size_t)answer.size);
        return false;
    }
    if (!error)
        error = send_from_descriptor(request, file, answer);
    if (error)
        oklo_http_abort(request);
    return !error;
}
