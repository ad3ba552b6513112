/* One URL, from its request to its result. */
#include "crawler.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The body of a 4xx or 5xx is read only to keep the connection, so only if it is small and quick.
 */
enum { MAX_ERROR_PAGE = 64 * 1024, CAUSE_SIZE = 256 };
#define MAX_ERROR_PAGE_WAIT (250 * OKLO_MILLISECOND)

typedef struct download {
    crawler *crawl;
    crawl_job *job;
    oklo_http_fetch *fetch;
    oklo_timer error_page_wait;
    int status;
    uint64_t size;
    int store_error;
    bool too_large;
    oklo_buffer body;
    file_draft file; /* In the folder of --output, or else temporary. */
} download;

static bool is_refusal(int status) {
    return status >= 400;
}

static int need_file(download *item) {
    if (item->file.fd >= 0)
        return 0;
    if (item->crawl->settings.output)
        return folder_begin(&item->crawl->folder, &item->file);
    int fd = file_open_temporary();
    if (fd < 0)
        return fd;
    item->file.fd = fd;
    int error = file_write(fd, oklo_buffer_slice(&item->body));
    oklo_buffer_free(item->crawl->loop, &item->body);
    return error;
}

static int store(download *item, oklo_slice piece) {
    const crawl_settings *settings = &item->crawl->settings;
    if (settings->json && !settings->output)
        return 0;
    if (!settings->output && item->size <= MAX_BODY_IN_MEMORY)
        return oklo_buffer_append(item->crawl->loop, &item->body, piece.data, piece.size);
    int error = need_file(item);
    return error ? error : file_write(item->file.fd, piece);
}

static bool exceeds_limit(const download *item, uint64_t size) {
    return size > (is_refusal(item->status) ? MAX_ERROR_PAGE : item->crawl->settings.max_size);
}

static void on_slow_error_page(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    oklo_http_fetch_cancel(OKLO_CONTAINER_OF(timer, download, error_page_wait)->fetch);
}

static void on_head(oklo_http_fetch *fetch, const oklo_http_response *response, void *context) {
    download *item = context;
    item->status = response->status;
    item->too_large = response->content_length != OKLO_HTTP_UNKNOWN_LENGTH &&
                      exceeds_limit(item, response->content_length);
    if (item->too_large)
        oklo_http_fetch_cancel(fetch);
    else if (is_refusal(item->status))
        oklo_timer_start(item->crawl->loop, &item->error_page_wait, MAX_ERROR_PAGE_WAIT,
                         on_slow_error_page);
}

static void on_body(oklo_http_fetch *fetch, oklo_slice piece, void *context) {
    download *item = context;
    item->size += piece.size;
    item->too_large = exceeds_limit(item, item->size);
    if (!item->too_large && !is_refusal(item->status))
        item->store_error = store(item, piece);
    if (item->too_large || item->store_error)
        oklo_http_fetch_cancel(fetch);
}

/* Returns NULL if nothing has gone wrong. The server's own phrase is not quoted. */
static const char *find_cause(const download *item, int error, char cause[CAUSE_SIZE]) {
    const crawl_settings *settings = &item->crawl->settings;
    const char *phrase = oklo_http_reason(item->status);
    if (is_refusal(item->status))
        snprintf(cause, CAUSE_SIZE, "HTTP %d%s%s", item->status, *phrase ? " " : "", phrase);
    else if (item->too_large)
        snprintf(cause, CAUSE_SIZE, "the body is too large: --max-size is %" PRIu64 " bytes",
                 settings->max_size);
    else if (item->store_error)
        snprintf(cause, CAUSE_SIZE, "cannot write the body to %s: %s",
                 settings->output ? "its file" : "a temporary file",
                 oklo_strerror(item->store_error));
    else
        return error ? describe_error(error) : NULL;
    return cause;
}

static int deliver(download *item, char name[FILE_NAME_SIZE]) {
    crawler *crawl = item->crawl;
    if (crawl->settings.output) {
        int error = need_file(item); /* An empty body has none yet. */
        return error ? error : folder_keep(&crawl->folder, &item->file, item->job->url, name);
    }
    if (item->file.fd >= 0)
        output_write_file(&crawl->output, item->file.fd, item->size);
    else
        output_write(&crawl->output, STDOUT_FILENO, oklo_buffer_slice(&item->body));
    item->file.fd = -1;
    return 0;
}

static void conclude(download *item, int error, oklo_time duration) {
    char cause[CAUSE_SIZE], name[FILE_NAME_SIZE];
    if (!find_cause(item, error, cause))
        item->store_error = deliver(item, name);
    if (item->store_error && item->crawl->settings.output && folder_error_lasts(item->store_error))
        item->crawl->save_error = item->store_error;
    crawl_result result = {
        .url = oklo_slice_of(item->job->url),
        .bytes = item->size,
        .duration = duration,
        .error = find_cause(item, error, cause),
    };
    if (!result.error || is_refusal(item->status))
        result.status = item->status;
    if (!result.error && item->crawl->settings.output)
        result.file = name;
    report_result(&item->crawl->report, &result);
}

static void on_done(const oklo_http_response *response, int error, void *context) {
    download *item = context;
    crawler *crawl = item->crawl;
    oklo_timer_stop(crawl->loop, &item->error_page_wait);
    if (crawl->client)
        conclude(item, error, response->timings.total - response->timings.queue);
    if (item->file.fd >= 0 && crawl->settings.output)
        folder_discard(&crawl->folder, &item->file);
    else if (item->file.fd >= 0)
        close(item->file.fd);
    oklo_buffer_free(crawl->loop, &item->body);
    schedule_finish(&crawl->schedule, item->job);
    free(item);
}

void download_start(crawler *crawl, crawl_job *job) {
    download *item = malloc(sizeof *item);
    oklo_http_fetch_options options = {
        .url = job->url,
        .fields = {crawl->settings.headers, crawl->settings.header_count},
        .on_head = on_head,
        .on_body = on_body,
        .on_done = on_done,
        .context = item,
    };
    int error = -ENOMEM;
    if (item) {
        *item = (download){.crawl = crawl, .job = job, .file.fd = -1};
        error = oklo_http_fetch_start(&item->fetch, crawl->client, &options);
    }
    if (!error)
        return;
    report_result(&crawl->report,
                  &(crawl_result){.url = oklo_slice_of(job->url), .error = describe_error(error)});
    schedule_finish(&crawl->schedule, job);
    free(item);
}
