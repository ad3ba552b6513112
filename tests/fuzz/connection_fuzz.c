/* The input is all that a client sends on one connection to a real server, before it half-closes.
 * It is sent whole, and again in pieces. Each time the server must close, having answered the
 * requests in order, and with the right content. */
#include "fuzz.h"

#include <fcntl.h>
#include <oklo/http/files.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINE = 200, MAX_HEAD = 600, MAX_FIELDS = 10, MAX_BODY = 100, BIG_SIZE = 300 * 1000 };
enum { SECRET_SIZE = 77777 };
enum { MAX_TURNS = 100000 }; /* No answer waits for a clock, so any more is a hang. */

/* ---- The server ---- */

static long unfinished_requests, open_connections;

/* The target and the body go back, so that the client can tell whose answer this is. */
static void answer_now(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_add_field_slices(request, oklo_slice_of("Target"), request->head->target);
    for (size_t i = 0; i < request->trailers.count; i++)
        require(oklo_http_is_token(request->trailers.items[i].name));
    oklo_http_respond(request, 200, NULL, request->body.data, request->body.size);
}

typedef struct job {
    oklo_task task;
    oklo_http_request *request;
    size_t left;
} job;

static job *new_job(oklo_http_request *request) {
    job *self = calloc(1, sizeof *self);
    require(self);
    self->request = request;
    return self;
}

static void on_later(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    answer_now(((job *)task)->request, NULL);
    free(task);
}

static void answer_later(oklo_http_request *request, void *context) {
    (void)context;
    oklo_task_defer(request->loop, &new_job(request)->task, on_later);
}

static void answer_status(oklo_http_request *request, void *context) {
    (void)context;
    char code[4];
    bool fits = oklo_http_parameter(request, "code", code, sizeof code) > 0;
    oklo_http_respond_text(request, fits ? atoi(code) : 400, "text");
}

static void end_job(oklo_http_request *request, void *context) {
    oklo_task_stop(&((job *)context)->task);
    free(context);
    oklo_http_end(request);
}

static void on_abort(oklo_http_request *request, int reason, void *context) {
    require(reason < 0);
    end_job(request, context);
}

static void on_rested(oklo_loop *loop, oklo_task *task) {
    (void)loop;
    oklo_http_resume(((job *)task)->request);
}

static void echo_piece(oklo_http_request *request, oklo_slice piece, void *context) {
    oklo_http_write(request, piece.data, piece.size);
    if (piece.size % 2) {
        oklo_http_pause(request);
        oklo_task_defer(request->loop, &((job *)context)->task, on_rested);
    }
}

static void echo(oklo_http_request *request, void *context) {
    (void)context;
    static const oklo_http_events events = {
        .on_body = echo_piece, .on_body_end = end_job, .on_abort = on_abort};
    oklo_http_set_events(request, &events, new_job(request));
    oklo_http_add_field_slices(request, oklo_slice_of("Target"), request->head->target);
    oklo_http_begin(request, 200, NULL, OKLO_HTTP_UNKNOWN_LENGTH);
}

static void produce(oklo_http_request *request, void *context) {
    static const char block[BIG_SIZE / 10];
    job *self = context;
    for (; self->left && !oklo_http_is_full(request); self->left -= sizeof block)
        oklo_http_write(request, block, sizeof block);
    if (!self->left)
        end_job(request, self);
}

static void answer_big(oklo_http_request *request, void *context) {
    (void)context;
    static const oklo_http_events events = {.on_drain = produce, .on_abort = on_abort};
    job *self = new_job(request);
    self->left = BIG_SIZE;
    oklo_http_set_events(request, &events, self);
    oklo_http_begin(request, 200, NULL, OKLO_HTTP_UNKNOWN_LENGTH);
    produce(request, self);
}

static void on_open(oklo_http_observer *observer, const oklo_http_connection *connection) {
    (void)observer, (void)connection;
    open_connections++;
}

static void on_request(oklo_http_observer *observer, oklo_http_request *request) {
    (void)observer, (void)request;
    require(++unfinished_requests == 1);
}

static void on_complete(oklo_http_observer *observer, const oklo_http_request *request, int error) {
    (void)observer, (void)error;
    require(oklo_http_is_value(request->head->target) && --unfinished_requests == 0);
}

static void on_close(oklo_http_observer *observer, const oklo_http_connection *connection,
                     int reason) {
    (void)observer, (void)connection, (void)reason;
    open_connections--;
}

static char socket_name[64];

static void remove_socket(void) {
    unlink(socket_name + strlen("unix:"));
}

static void make_file(const char *path, off_t size) {
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    require(fd >= 0 && ftruncate(fd, size) == 0 && close(fd) == 0);
}

/* In the working directory. The files that must never be served are known by their size. */
static void make_site(void) {
    mkdir("site", 0700);
    mkdir("site/d", 0700);
    make_file("site/d/index.html", 10);
    make_file("site/large", 20000);
    make_file("site/.s", SECRET_SIZE);
    make_file("s", SECRET_SIZE);
    require(symlink("d", "site/in") == 0 || errno == EEXIST);
    require(symlink("..", "site/out") == 0 || errno == EEXIST);
}

/* A Unix socket delivers at once, so that a run depends on nothing but its input. */
static oklo_http_server *start_server(oklo_loop *loop) {
    if (!*socket_name) {
        snprintf(socket_name, sizeof socket_name, "unix:connection-%d.socket", (int)getpid());
        atexit(remove_socket);
        make_site();
    }
    remove_socket();
    oklo_http_server *server;
    oklo_http_server_options options = {.listen.host = socket_name,
                                        .max_line = MAX_LINE,
                                        .max_head = MAX_HEAD,
                                        .max_fields = MAX_FIELDS,
                                        .max_body = MAX_BODY};
    require(oklo_http_server_create(&server, loop, &options) == 0);
    require(oklo_http_route(server, NULL, "/now", answer_now, NULL) == 0);
    require(oklo_http_route(server, NULL, "/later", answer_later, NULL) == 0);
    require(oklo_http_route(server, "GET", "/status/:code", answer_status, NULL) == 0);
    require(oklo_http_route_stream(server, NULL, "/early", answer_status, NULL) == 0);
    require(oklo_http_route_stream(server, NULL, "/echo", echo, NULL) == 0);
    require(oklo_http_route_stream(server, NULL, "/big", answer_big, NULL) == 0);
    require(oklo_http_route_files(server, "/files/*", &(oklo_http_files_options){.root = "site"}) ==
            0);
    return server;
}

/* ---- The client ---- */

typedef struct bytes {
    char *data;
    size_t size;
} bytes;

/* Returns false once the server has closed. */
static bool receive(int fd, FILE *out) {
    static char buffer[64 * 1024];
    ssize_t size = read(fd, buffer, sizeof buffer);
    if (size > 0)
        fwrite(buffer, 1, (size_t)size, out);
    return size > 0 || (size < 0 && errno == EAGAIN);
}

/* Sends pieces of random sizes up to `step`, or everything at once if that is 0. */
static bytes converse(oklo_http_server *server, oklo_slice input, size_t step, uint64_t seed) {
    const oklo_address *address = oklo_http_server_address(server);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(fd, &address->as.any, address->size) == 0);
    require(fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
    bytes output;
    FILE *out = open_memstream(&output.data, &output.size);
    int turns = 0;
    do {
        size_t size = step ? 1 + test_random_below(&seed, step) : input.size;
        ssize_t sent = send(fd, input.data, size < input.size ? size : input.size, MSG_NOSIGNAL);
        if (sent > 0)
            input = oklo_slice_make(input.data + sent, input.size - (size_t)sent);
        if (!input.size)
            shutdown(fd, SHUT_WR);
        require(oklo_loop_step(oklo_http_server_loop(server), 0) == 0 && ++turns < MAX_TURNS);
    } while (receive(fd, out));
    close(fd);
    while (open_connections)
        require(oklo_loop_step(oklo_http_server_loop(server), 0) == 0 && ++turns < MAX_TURNS);
    require(fclose(out) == 0 && !unfinished_requests);
    return output;
}

/* ---- Judging what came back ---- */

typedef struct message {
    oklo_http_parser parser;
    oklo_http_field fields[TEST_MAX_FIELDS];
    bool has_head;
    int error;
    uint64_t body_size, body_sum;
} message;

static void skip(oklo_slice *text, ssize_t size) {
    *text = oklo_slice_make(text->data + size, text->size - (size_t)size);
}

/* Takes a request off the text or, given that request, its response. */
static void take_message(message *self, oklo_slice *text, const message *request) {
    *self = (message){0};
    oklo_http_parser_options limits = {self->fields, MAX_FIELDS, MAX_LINE, MAX_HEAD};
    if (request)
        limits = (oklo_http_parser_options){.fields = self->fields, .max_fields = TEST_MAX_FIELDS};
    oklo_http_parser_init(&self->parser, &limits);
    ssize_t used = request
                       ? oklo_http_parse_response(&self->parser, text->data, text->size,
                                                  request->has_head ? request->parser.head.method
                                                                    : oklo_slice_of("GET"))
                       : oklo_http_parse_request(&self->parser, text->data, text->size);
    self->has_head = used > 0;
    while (used > 0) {
        skip(text, used);
        oklo_slice piece;
        used = oklo_http_parse_body(&self->parser, text->data, text->size, &piece);
        self->body_size += piece.size;
        for (size_t i = 0; i < piece.size && self->body_size < BIG_SIZE / 10; i++)
            self->body_sum = self->body_sum * 31 + (unsigned char)piece.data[i];
    }
    self->error = (int)used;
}

/* Returns whether the connection may go on. */
static bool judge_exchange(const message *request, const message *response) {
    const oklo_http_head *asked = &request->parser.head;
    const oklo_http_head *answer = &response->parser.head;
    require(response->has_head && !response->error && answer->status >= 200);
    require(answer->content_length != SECRET_SIZE);
    if (!request->has_head) {
        require(answer->status >= 400 && !answer->keep_alive);
        return false;
    }
    oklo_slice target = oklo_http_fields_get(answer->fields, "Target");
    require(!target.data || oklo_slice_equals(target, asked->target));
    if (!request->parser.done) {
        require(!target.data || !response->parser.done || oklo_slice_is(asked->method, "HEAD"));
        return false;
    }
    require(response->parser.done || answer->framing == OKLO_HTTP_UNTIL_CLOSE);
    if (target.data && !oklo_slice_is(asked->method, "HEAD"))
        require(response->body_size == request->body_size &&
                response->body_sum == request->body_sum);
    require(asked->keep_alive || !answer->keep_alive);
    return answer->keep_alive;
}

/* A body that only a close would end is cut off by a reset, which drops what was not yet sent. */
static bool is_reset(const message *request) {
    return request->has_head && !request->parser.head.minor_version && !request->parser.done;
}

static void judge(oklo_slice input, oklo_slice output) {
    message request;
    message response;
    bool may_end = false;
    do {
        take_message(&request, &input, NULL);
        bool is_owed = request.parser.done || request.error;
        if (!output.size && (may_end || !is_owed || is_reset(&request)))
            return;
        take_message(&response, &output, &request);
        if (response.has_head && response.parser.head.status == 100) {
            require(request.has_head && request.parser.head.expects_continue);
            take_message(&response, &output, &request);
        }
        /* The server gives up a connection rather than skip a long body. */
        may_end = request.has_head && request.parser.head.content_length > MAX_BODY;
    } while (judge_exchange(&request, &response));
    require(!output.size || !request.has_head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    oklo_slice input = oklo_slice_make((const char *)data, size);
    uint64_t seed = fuzz_seed(input);
    oklo_loop *loop;
    require(oklo_loop_create(&loop, NULL) == 0);
    oklo_http_server *server = start_server(loop);
    oklo_http_observer observer = {on_open, on_request, on_complete, on_close};
    if (test_random_below(&seed, 2))
        oklo_http_server_observe(server, &observer);
    size_t steps[] = {0, (size_t)4 << test_random_below(&seed, 6)};
    for (size_t i = 0; i < 2; i++) {
        bytes output = converse(server, input, steps[i], seed);
        judge(input, oklo_slice_make(output.data, output.size));
        free(output.data);
    }
    oklo_loop_destroy(loop);
    return 0;
}
