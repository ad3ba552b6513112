/* Which URL to fetch next: the earliest from the host that has the fewest fetches under way. A slow
 * host collects fetches, so the others go first. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_SCHEDULE_H
#define OKLO_HTTP_PROGRAMS_CRAWL_SCHEDULE_H

#include "spill.h"

#include <oklo/reactor/loop.h>

/* MAX_PAUSES is how often one URL may pause a host, and how often a host's URLs may in a row. */
enum { SCHEDULE_BUCKETS = 16384, MAX_PAUSES = 10 };

typedef struct crawl_host crawl_host;

typedef struct crawl_job {
    struct crawl_job *next;
    crawl_host *host;
    uint64_t number;    /* In the order given. */
    oklo_time due;      /* Of its next try, while it is delayed. */
    uint32_t followers; /* Jobs in the spill file that come between it and `next`. */
    uint16_t retries, pauses;
    char url[];
} crawl_job;

/* Zeroed but for its loop and limits, it is empty. */
typedef struct crawl_schedule {
    oklo_loop *loop;
    size_t concurrency, per_host; /* A per_host of 0 shares by demand. */
    oklo_time interval;           /* The least between two starts for one host. */
    size_t active, waiting;       /* Jobs. */
    size_t memory;                /* Held for hosts and waiting jobs. */
    int error;                    /* Why jobs could not be read back. It ends the crawl. */

    uint64_t added;
    crawl_host **heap; /* The hosts that may start a job, with the next to be served on top. */
    size_t heap_size, heap_capacity, host_count;
    crawl_host *buckets[SCHEDULE_BUCKETS];
    spill_file spill;
} crawl_schedule;

/* Copies the URL, with "http://" if it has no scheme. Errors: -ENOMEM, a URL error. */
int schedule_add(crawl_schedule *schedule, oklo_slice url);

/* How many slots to leave for hosts not yet seen. */
typedef enum schedule_room { KEEP_NONE, KEEP_SOME, KEEP_MOST } schedule_room;

/* A job to start now, or NULL. */
crawl_job *schedule_take(crawl_schedule *schedule, schedule_room room);

/* Frees a job that was taken. `refused` says that its reply asked for a pause. */
void schedule_finish(crawl_schedule *schedule, crawl_job *job, bool refused);

/* Gives back a job that was taken, to be taken again from that moment on. */
void schedule_delay(crawl_schedule *schedule, crawl_job *job, oklo_time due);

/* Pauses the host of `url`, which has refused the job; after a redirect it may not be the job's
 * own. Returns when to try the job again, or 0, with no pause, past MAX_PAUSES. */
oklo_time schedule_pause(crawl_schedule *schedule, crawl_job *job, const char *url,
                         oklo_time duration);

/* Asks to follow a redirect. Returns the end of its host's pause; or else 0, having counted the
 * request toward that host's rate. */
oklo_time schedule_follow(crawl_schedule *schedule, const char *url);

/* Drops the waiting jobs and frees the schedule's memory. None may be active. */
void schedule_free(crawl_schedule *schedule);

/* Whether to stop reading ahead: there are very many hosts, or the spill file takes no more. */
static inline bool schedule_is_full(const crawl_schedule *schedule) {
    return schedule->memory >= 4 * 1024 * 1024;
}

#endif
