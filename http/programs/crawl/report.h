/* What crawl says about each URL: lines of JSON, error lines and progress. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_REPORT_H
#define OKLO_HTTP_PROGRAMS_CRAWL_REPORT_H

#include "output.h"

typedef struct crawl_result {
    oklo_slice url;
    uint64_t line; /* Of the list, if the fault lies there; else 0. */
    int status;    /* 0 unless a whole response came. */
    uint64_t bytes;
    oklo_time duration;
    const char *file, *error; /* Each may be NULL. They are short. */
    const char *failed_url;   /* Where redirects had led when it failed, or NULL. */
    oklo_slice bad_line;      /* Of a malformed reply, as it came; or empty. */
} crawl_result;

typedef struct crawl_report {
    output_queue *output;
    bool json;
    uint64_t count, failures;
    oklo_timer progress;
    bool progress_shown;
} crawl_report;

void report_result(crawl_report *report, const crawl_result *result);

/* A failure of the run, not of one URL. */
void report_problem(crawl_report *report, const char *subject, const char *cause);

void report_start_progress(crawl_report *report);
void report_stop_progress(crawl_report *report);

#endif
