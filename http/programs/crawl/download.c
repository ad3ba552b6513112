/* One try at a URL, from its request to its result. */
#include "coding.h"
#include "crawler.h"
#include "retry.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The body of a 4xx or 5xx is read only to keep the connection, so only if it is small and quick.
 */
enum { MAX_ERROR_PAGE = 64 * 1024, CAUSE_SIZE = 256, CODING_SIZE = 32 };
#define MAX_ERROR_PAGE_WAIT (250 * OKLO_MILLISECOND)

typedef struct download {
    crawler *crawl;
    crawl_job *job;
    oklo_http_fetch *fetch;
    oklo_timer error_page_wait;
    int status;
    uint64_t size;
    int store_error;
    bool too_large, redirected;
    char coding[CODING_SIZE]; /* One that was not asked for, or "". */
    oklo_time pause;          /* As from retry_pause. */
    oklo_time resume_at;      /* The end of the pause that this try met, or 0. */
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

static oklo_http_fields request_fields(const crawler *crawl) {
    return (oklo_http_fields){crawl->settings.headers, crawl->settings.header_count};
}

/* An empty body is the same in any coding. */
static bool is_encoded(const download *item) {
    return item->coding[0] && item->size;
}

static bool may_follow(const char *url, void *context) {
    download *item = context;
    item->redirected = true;
    item->resume_at = schedule_follow(&item->crawl->schedule, url);
    return !item->resume_at;
}

static void on_head(oklo_http_fetch *fetch, const oklo_http_response *response, void *context) {
    download *item = context;
    crawler *crawl = item->crawl;
    item->status = response->status;
    item->pause = retry_pause(response);
    if (item->pause && item->pause != OKLO_NEVER)
        item->resume_at = schedule_pause(&crawl->schedule, item->job, response->url, item->pause);
    oklo_slice coding = coding_not_asked_for(request_fields(crawl), response->fields);
    if (coding.size && !is_refusal(item->status))
        snprintf(item->coding, sizeof item->coding, "%.*s", OKLO_SLICE_FORMAT(coding));
    item->too_large = response->content_length != OKLO_HTTP_UNKNOWN_LENGTH &&
                      exceeds_limit(item, response->content_length);
    if (item->too_large)
        oklo_http_fetch_cancel(fetch);
    else if (is_refusal(item->status))
        oklo_timer_start(crawl->loop, &item->error_page_wait, MAX_ERROR_PAGE_WAIT,
                         on_slow_error_page);
}

static void on_body(oklo_http_fetch *fetch, oklo_slice piece, void *context) {
    download *item = context;
    item->size += piece.size;
    item->too_large = exceeds_limit(item, item->size);
    if (!item->too_large && !is_refusal(item->status))
        item->store_error = store(item, piece);
    if (item->too_large || item->store_error || is_encoded(item))
        oklo_http_fetch_cancel(fetch);
}

/* Returns NULL if nothing has gone wrong. The server's own phrase is not quoted. */
static const char *find_cause(const download *item, int error, char cause[CAUSE_SIZE]) {
    const crawl_settings *settings = &item->crawl->settings;
    const char *phrase = oklo_http_reason(item->status);
    if (item->pause == OKLO_NEVER)
        snprintf(cause, CAUSE_SIZE, "HTTP %d %s, with a Retry-After of more than %d seconds",
                 item->status, phrase, MAX_PAUSE_SECONDS);
    else if (item->pause)
        snprintf(cause, CAUSE_SIZE, "HTTP %d %s, even after %d pauses", item->status, phrase,
                 MAX_PAUSES);
    else if (is_refusal(item->status))
        snprintf(cause, CAUSE_SIZE, "HTTP %d%s%s", item->status, *phrase ? " " : "", phrase);
    else if (is_encoded(item))
        snprintf(cause, CAUSE_SIZE,
                 "the body is encoded as %s; --header 'Accept-Encoding: %s' takes it as it is",
                 item->coding, item->coding);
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

static void conclude(download *item, const oklo_http_response *response, int error) {
    char cause[CAUSE_SIZE], name[FILE_NAME_SIZE];
    if (!find_cause(item, error, cause))
        item->store_error = deliver(item, name);
    if (item->store_error && item->crawl->settings.output && folder_error_lasts(item->store_error))
        item->crawl->save_error = item->store_error;
    crawl_result result = {
        .url = oklo_slice_of(item->job->url),
        .bytes = item->size,
        .duration = response->timings.total - response->timings.queue,
        .error = find_cause(item, error, cause),
    };
    if (!result.error || is_refusal(item->status))
        result.status = item->status;
    if (result.error && item->redirected)
        result.failed_url = response->url;
    if (result.error)
        result.bad_line = response->bad_line;
    if (!result.error && item->crawl->settings.output)
        result.file = name;
    report_result(&item->crawl->report, &result);
}

/* Returns when to try again, or 0 if this try is the last. */
static oklo_time plan_retry(download *item, int status, int error) {
    crawl_job *job = item->job;
    if (item->pause || item->resume_at)
        return item->resume_at;
    if (job->retries == item->crawl->settings.retries || !retry_may_help(status, error))
        return 0;
    return oklo_loop_now(item->crawl->loop) + retry_backoff(job->retries++, job->number);
}

static void on_done(const oklo_http_response *response, int error, void *context) {
    download *item = context;
    crawler *crawl = item->crawl;
    oklo_timer_stop(crawl->loop, &item->error_page_wait);
    oklo_time retry_at = plan_retry(item, response->status, error);
    if (crawl->client && !retry_at)
        conclude(item, response, error);
    if (item->file.fd >= 0 && crawl->settings.output)
        folder_discard(&crawl->folder, &item->file);
    else if (item->file.fd >= 0)
        close(item->file.fd);
    oklo_buffer_free(crawl->loop, &item->body);
    if (retry_at)
        schedule_delay(&crawl->schedule, item->job, retry_at);
    else
        schedule_finish(&crawl->schedule, item->job, item->pause != 0);
    free(item);
}

void download_start(crawler *crawl, crawl_job *job) {
    download *item = malloc(sizeof *item);
    oklo_http_fetch_options options = {
        .url = job->url,
        .fields = request_fields(crawl),
        .may_follow = may_follow,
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
    schedule_finish(&crawl->schedule, job, false);
    free(item);
}
