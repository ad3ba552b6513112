#include "report.h"

#include <inttypes.h>
#include <oklo/http/url.h>
#include <oklo/net/text.h>
#include <stdio.h>
#include <unistd.h>

/* Longer text is cut, so that a line always fits. */
enum { MAX_DETAIL = 512, MAX_QUOTE = 200, FIXED_PART = 256, PROGRESS_WIDTH = 50 };

static char line[OKLO_TEXT_GROWTH * 3 * (OKLO_URL_LIMIT + MAX_DETAIL) + FIXED_PART];

static char *put_number(char *out, uint64_t number) {
    if (number >= 10)
        out = put_number(out, number / 10);
    *out = (char)('0' + number % 10);
    return out + 1;
}

static char *put_detail(char *out, const char *text, oklo_text_style style) {
    return oklo_text_escape(out, oklo_slice_make(text, strnlen(text, MAX_DETAIL)), style);
}

/* In a malformed URL the password may be the cause, so all up to the last '@' is suspect. */
static oklo_slice find_userinfo(oklo_slice text) {
    oklo_url url;
    if (!memchr(text.data, '@', text.size))
        return oklo_slice_make(NULL, 0);
    if (!oklo_url_parse(&url, text))
        return url.userinfo;
    const char *start = text.data, *end = text.data + text.size - 1;
    while (*end != '@')
        end--;
    const char *colon = memchr(start, ':', (size_t)(end - start));
    if (colon && colon[1] == '/' && colon[2] == '/')
        start = colon + 3;
    return oklo_slice_make(start, (size_t)(end - start));
}

/* Escapes a URL, well formed or not, with "***" for its password. That adds up to 3 bytes. */
static char *redact_url(char *out, oklo_slice url, oklo_text_style style) {
    oklo_slice userinfo = find_userinfo(url);
    const char *colon = userinfo.size ? memchr(userinfo.data, ':', userinfo.size) : NULL;
    if (!colon)
        return oklo_text_escape(out, url, style);
    const char *rest = userinfo.data + userinfo.size;
    out = oklo_text_escape(out, oklo_slice_make(url.data, (size_t)(colon - url.data)), style);
    out = oklo_text_escape(out, oklo_slice_of(":***"), style);
    return oklo_text_escape(out, oklo_slice_make(rest, (size_t)(url.data + url.size - rest)),
                            style);
}

/* Cutting a URL could hide the '@' that marks its password, so one that is too long is left out. */
static char *put_url(char *out, oklo_slice url, oklo_text_style style) {
    return url.size > OKLO_URL_LIMIT ? stpcpy(out, "...") : redact_url(out, url, style);
}

/* The line may be a URL with a password, so it is cut only if that hides no '@'. */
static char *put_error(char *out, const crawl_result *result, oklo_text_style style) {
    oklo_slice quote = result->bad_line;
    out = put_detail(out, result->error, style);
    if (!quote.size)
        return out;
    out = stpcpy(out, ": ");
    if (memchr(quote.data, '@', quote.size) || quote.size <= MAX_QUOTE)
        return put_url(out, quote, style);
    return stpcpy(oklo_text_escape(out, oklo_slice_make(quote.data, MAX_QUOTE), style), "...");
}

static void send_line(crawl_report *report, int fd, const char *end) {
    output_write(report->output, fd, oklo_slice_make(line, (size_t)(end - line)));
}

static void send_json(crawl_report *report, const crawl_result *result) {
    char *out = stpcpy(put_url(stpcpy(line, "{\"url\":\""), result->url, OKLO_TEXT_JSON), "\"");
    if (result->line)
        out = put_number(stpcpy(out, ",\"line\":"), result->line);
    if (result->status) {
        uint64_t microseconds = result->duration / 1000;
        out = put_number(stpcpy(out, ",\"status\":"), (uint64_t)result->status);
        out = put_number(stpcpy(out, ",\"bytes\":"), result->bytes);
        char *point = put_number(stpcpy(out, ",\"ms\":"), microseconds / 1000);
        out = put_number(point, 1000 + microseconds % 1000); /* The 1 keeps leading zeros. */
        *point = '.';
    }
    if (result->file)
        out = stpcpy(put_detail(stpcpy(out, ",\"file\":\""), result->file, OKLO_TEXT_JSON), "\"");
    if (result->failed_url) {
        out = stpcpy(out, ",\"failed_url\":\"");
        out = stpcpy(put_url(out, oklo_slice_of(result->failed_url), OKLO_TEXT_JSON), "\"");
    }
    if (result->error)
        out = stpcpy(put_error(stpcpy(out, ",\"error\":\""), result, OKLO_TEXT_JSON), "\"");
    send_line(report, STDOUT_FILENO, stpcpy(out, "}\n"));
}

static void send_progress(crawl_report *report, const char *text) {
    int size = snprintf(line, sizeof line, "%-*s\r", PROGRESS_WIDTH, text);
    send_line(report, STDERR_FILENO, line + size);
    report->progress_shown = text[0];
}

static char *begin_error(crawl_report *report) {
    if (report->progress_shown)
        send_progress(report, "");
    report->failures++;
    return stpcpy(line, "crawl: ");
}

void report_result(crawl_report *report, const crawl_result *result) {
    report->count++;
    if (report->json)
        send_json(report, result);
    if (!result->error)
        return;
    char *out = begin_error(report);
    if (result->line)
        out = stpcpy(put_number(stpcpy(out, "line "), result->line), ": ");
    if (result->url.size)
        out = stpcpy(put_url(out, result->url, OKLO_TEXT_PLAIN), ": ");
    if (result->failed_url) {
        out = stpcpy(out, "redirected to ");
        out = stpcpy(put_url(out, oklo_slice_of(result->failed_url), OKLO_TEXT_PLAIN), ": ");
    }
    send_line(report, STDERR_FILENO, stpcpy(put_error(out, result, OKLO_TEXT_PLAIN), "\n"));
}

void report_problem(crawl_report *report, const char *subject, const char *cause) {
    char *out = stpcpy(put_detail(begin_error(report), subject, OKLO_TEXT_PLAIN), ": ");
    send_line(report, STDERR_FILENO, stpcpy(put_detail(out, cause, OKLO_TEXT_PLAIN), "\n"));
}

static void show_progress(oklo_loop *loop, oklo_timer *timer) {
    (void)loop;
    crawl_report *report = OKLO_CONTAINER_OF(timer, crawl_report, progress);
    char text[FIXED_PART];
    snprintf(text, sizeof text, "%" PRIu64 " done, %" PRIu64 " failed", report->count,
             report->failures);
    if (!output_is_full(report->output))
        send_progress(report, text);
}

void report_start_progress(crawl_report *report) {
    oklo_timer_repeat(report->output->loop, &report->progress, OKLO_SECOND / 2, show_progress);
}

void report_stop_progress(crawl_report *report) {
    oklo_timer_stop(report->output->loop, &report->progress);
    if (report->progress_shown)
        send_progress(report, "");
}
