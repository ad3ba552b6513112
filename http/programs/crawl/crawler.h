/* The parts of a crawl, as main.c and download.c share them. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_CRAWLER_H
#define OKLO_HTTP_PROGRAMS_CRAWL_CRAWLER_H

#include "files.h"
#include "list.h"
#include "report.h"
#include "schedule.h"
#include "settings.h"

#include <oklo/http/client.h>

/* A body to be printed moves from memory to a temporary file once it is larger than this. */
enum { MAX_BODY_IN_MEMORY = 256 * 1024 };

typedef struct crawler {
    crawl_settings settings;
    oklo_loop *loop;
    oklo_transport *tls;
    oklo_http_client *client; /* NULL once the crawl is ending, when results are dropped. */
    url_list list;
    oklo_time list_expected_by; /* Until then, a list that keeps coming may soon be all read. */
    crawl_schedule schedule;
    file_folder folder;
    int save_error; /* One that every later body would meet too. It ends the crawl. */
    output_queue output;
    crawl_report report;
} crawler;

/* Fetches the job's URL, delivers its body, reports the result and finishes the job; or delays
 * the job, with nothing delivered or reported, if it is to be tried again. */
void download_start(crawler *crawl, crawl_job *job);

#endif
