#include "schedule.h"

#include <ctype.h>
#include <oklo/http/url.h>
#include <stdlib.h>

/* To keep some room, a host grows only to four times the slots left free: of 100, one slow host
 * takes 80, a second 16, and a third 4. To keep most it grows to an eighth, so that 30 fit. */
enum { SOME_ROOM_FACTOR = 4, MOST_ROOM_DIVISOR = 8 };

/* Past this much memory, a job goes to the spill file unless it is its host's next. */
enum { SPILL_THRESHOLD = 1024 * 1024 };

/* With this many jobs delayed a host starts no more, or a dead one would draw all its jobs into
 * memory. */
enum { MAX_DELAYED = 100 };

#define NOT_IN_HEAP SIZE_MAX

/* It exists while it has a job, or must be left alone. */
struct crawl_host {
    uint64_t key;
    crawl_host *next; /* In its bucket. */
    crawl_schedule *schedule;
    crawl_job *first, *last; /* Its queue. */
    crawl_job *delayed;      /* In no order. */
    spill_queue spilled;
    unsigned active, delayed_count;
    unsigned window;    /* The most jobs at once since it asked for a pause, or 0. */
    unsigned pauses;    /* That its jobs have caused since one last ended otherwise. */
    size_t place;       /* In the heap. */
    oklo_time ready_at; /* No job starts earlier, by the rate or by a pause. */
    oklo_time paused_until;
    oklo_time first_due; /* Of the delayed jobs, or OKLO_NEVER. */
    oklo_timer timer;
};

/* ---- The heap ---- */

static bool goes_before(const crawl_host *a, const crawl_host *b) {
    return a->active != b->active ? a->active < b->active : a->first->number < b->first->number;
}

static void put(crawl_schedule *schedule, crawl_host *host, size_t place) {
    schedule->heap[place] = host;
    host->place = place;
}

static void sift_up(crawl_schedule *schedule, crawl_host *host, size_t place) {
    for (; place && goes_before(host, schedule->heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(schedule, schedule->heap[(place - 1) / 2], place);
    put(schedule, host, place);
}

/* Puts a host in that place, and moves it up or down to where it belongs. */
static void sift(crawl_schedule *schedule, crawl_host *host, size_t place) {
    crawl_host **heap = schedule->heap;
    for (size_t child; (child = 2 * place + 1) < schedule->heap_size; place = child) {
        if (child + 1 < schedule->heap_size && goes_before(heap[child + 1], heap[child]))
            child++;
        if (!goes_before(heap[child], host))
            break;
        put(schedule, heap[child], place);
    }
    sift_up(schedule, host, place);
}

static void leave_heap(crawl_schedule *schedule, crawl_host *host) {
    crawl_host *last = schedule->heap[--schedule->heap_size];
    if (last != host)
        sift(schedule, last, host->place);
    host->place = NOT_IN_HEAP;
}

static bool make_room(crawl_schedule *schedule) {
    if (schedule->host_count < schedule->heap_capacity)
        return true;
    size_t capacity = 2 * schedule->heap_capacity + 16;
    crawl_host **heap = realloc(schedule->heap, capacity * sizeof(crawl_host *));
    if (!heap)
        return false;
    schedule->heap = heap;
    schedule->heap_capacity = capacity;
    return true;
}

/* ---- Hosts ---- */

/* FNV-1a. Two hosts with one hash would only share their turns, so no name is kept. */
static uint64_t host_key(const oklo_url *url) {
    uint64_t key = 14695981039346656037U ^ (uint64_t)url->port << 8;
    for (size_t i = 0; i < url->host.size; i++)
        key = (key ^ (uint64_t)tolower((unsigned char)url->host.data[i])) * 1099511628211U;
    return key;
}

static crawl_host **find_host(crawl_schedule *schedule, uint64_t key) {
    crawl_host **slot = &schedule->buckets[(key ^ key >> 32) % SCHEDULE_BUCKETS];
    while (*slot && (*slot)->key != key)
        slot = &(*slot)->next;
    return slot;
}

static crawl_host *need_host(crawl_schedule *schedule, const oklo_url *url) {
    uint64_t key = host_key(url);
    crawl_host **slot = find_host(schedule, key);
    if (*slot || !make_room(schedule) || !(*slot = malloc(sizeof **slot)))
        return *slot;
    **slot = (crawl_host){
        .key = key, .schedule = schedule, .place = NOT_IN_HEAP, .first_due = OKLO_NEVER};
    schedule->host_count++;
    schedule->memory += sizeof **slot;
    return *slot;
}

static void free_jobs(crawl_job *job) {
    for (crawl_job *next; job; job = next) {
        next = job->next;
        free(job);
    }
}

static void free_host(crawl_schedule *schedule, crawl_host *host, crawl_host **slot) {
    *slot = host->next;
    oklo_timer_stop(schedule->loop, &host->timer);
    schedule->host_count--;
    schedule->memory -= sizeof *host;
    free_jobs(host->first);
    free_jobs(host->delayed);
    free(host);
}

static bool has_room_for_job(const crawl_schedule *schedule, const crawl_host *host) {
    return (!host->window || host->active < host->window) &&
           host->delayed_count < (schedule_is_full(schedule) ? 1 : MAX_DELAYED);
}

static void on_host_timer(oklo_loop *loop, oklo_timer *timer);

/* Follows every change to a host: sets its place in the heap and its timer, or frees it. */
static void update_host(crawl_schedule *schedule, crawl_host *host) {
    bool is_ready = host->ready_at <= oklo_loop_now(schedule->loop);
    if (host->first && is_ready && has_room_for_job(schedule, host))
        sift(schedule, host, host->place == NOT_IN_HEAP ? schedule->heap_size++ : host->place);
    else if (host->place != NOT_IN_HEAP)
        leave_heap(schedule, host);
    oklo_time wake =
        is_ready || host->first_due < host->ready_at ? host->first_due : host->ready_at;
    if (wake != OKLO_NEVER)
        oklo_timer_start_at(schedule->loop, &host->timer, wake, on_host_timer);
    else if (!host->first && !host->active)
        free_host(schedule, host, find_host(schedule, host->key));
}

/* It goes back to its place in the order, which is near the front. */
static void requeue(crawl_host *host, crawl_job *job) {
    crawl_job **slot = &host->first;
    while (*slot && (*slot)->number < job->number)
        slot = &(*slot)->next;
    job->next = *slot;
    *slot = job;
    if (!job->next)
        host->last = job;
}

static void on_host_timer(oklo_loop *loop, oklo_timer *timer) {
    crawl_host *host = OKLO_CONTAINER_OF(timer, crawl_host, timer);
    host->first_due = OKLO_NEVER;
    for (crawl_job **slot = &host->delayed, *job; (job = *slot);) {
        if (job->due <= oklo_loop_now(loop)) {
            *slot = job->next;
            host->delayed_count--;
            requeue(host, job);
        } else {
            host->first_due = job->due < host->first_due ? job->due : host->first_due;
            slot = &job->next;
        }
    }
    update_host(host->schedule, host);
}

/* ---- Jobs ---- */

/* A colon alone does not make a scheme: "localhost:8080" and "user:secret@host" have none. But a
 * mail address, common in lists of links, must not be taken for the second kind. */
static const char *missing_scheme(oklo_slice text) {
    if (text.size >= 2 && memcmp(text.data, "//", 2) == 0)
        return "http:";
    oklo_slice rest = text;
    oklo_slice name = oklo_slice_cut(&rest, ':');
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '+' && name.data[i] != '-')
            return "http://";
    bool has_scheme = (rest.size && rest.data[0] == '/') || oklo_slice_is_nocase(name, "mailto");
    return has_scheme ? "" : "http://";
}

static size_t job_size(const crawl_job *job) {
    return sizeof *job + strlen(job->url) + 1;
}

static crawl_job *create_job(const char *scheme, oklo_slice rest, uint64_t number) {
    crawl_job *job = calloc(1, sizeof *job + strlen(scheme) + rest.size + 1);
    if (!job)
        return NULL;
    memcpy(stpcpy(job->url, scheme), rest.data, rest.size);
    job->number = number;
    return job;
}

int schedule_add(crawl_schedule *schedule, oklo_slice url) {
    const char *scheme = missing_scheme(url);
    crawl_job *job = create_job(scheme, url, schedule->added++);
    if (!job)
        return -ENOMEM;
    oklo_slice whole = oklo_slice_make(job->url, strlen(scheme) + url.size);
    oklo_url parts;
    int error = oklo_url_parse(&parts, whole);
    crawl_host *host = error ? NULL : need_host(schedule, &parts);
    if (!host) {
        free(job);
        return error ? error : -ENOMEM;
    }
    schedule->waiting++;
    if (host->first && schedule->memory >= SPILL_THRESHOLD &&
        spill_push(&schedule->spill, &host->spilled, job->number, whole)) {
        host->last->followers++;
        free(job);
        return 0;
    }
    job->host = host;
    schedule->memory += job_size(job);
    *(host->first ? &host->last->next : &host->first) = job;
    host->last = job;
    if (host->first == job)
        update_host(schedule, host);
    return 0;
}

/* Brings the job that follows this one back from the spill file. */
static int load_follower(crawl_schedule *schedule, crawl_job *job) {
    uint64_t number;
    oklo_slice url;
    int error = spill_pop(&schedule->spill, &job->host->spilled, &number, &url);
    crawl_job *follower = error ? NULL : create_job("", url, number);
    if (!follower)
        return error ? error : -ENOMEM;
    schedule->memory += job_size(follower);
    follower->host = job->host;
    follower->followers = job->followers - 1;
    follower->next = job->next;
    if (!job->next)
        job->host->last = follower;
    job->followers = 0;
    job->next = follower;
    return 0;
}

static crawl_job *take_next(crawl_schedule *schedule) {
    crawl_host *host = schedule->heap[0];
    crawl_job *job = host->first;
    if (job->followers && (schedule->error = load_follower(schedule, job)))
        return NULL;
    host->first = job->next;
    host->active++;
    schedule->active++;
    schedule->waiting--;
    schedule->memory -= job_size(job);
    if (schedule->interval)
        host->ready_at = oklo_loop_read_clock(schedule->loop) + schedule->interval;
    update_host(schedule, host);
    return job;
}

crawl_job *schedule_take(crawl_schedule *schedule, schedule_room room) {
    size_t free_slots = schedule->concurrency - schedule->active;
    if (!free_slots || !schedule->heap_size)
        return NULL;
    size_t limit = schedule->per_host;
    if (!limit && room == KEEP_MOST)
        limit = free_slots / MOST_ROOM_DIVISOR + 1;
    else if (!limit)
        limit = room == KEEP_SOME ? SOME_ROOM_FACTOR * free_slots : schedule->concurrency;
    return schedule->heap[0]->active < limit ? take_next(schedule) : NULL;
}

void schedule_finish(crawl_schedule *schedule, crawl_job *job, bool refused) {
    crawl_host *host = job->host;
    free(job);
    schedule->active--;
    host->active--;
    if (!refused)
        host->pauses = 0;
    if (host->window && ++host->window > schedule->concurrency)
        host->window = 0;
    update_host(schedule, host);
}

void schedule_delay(crawl_schedule *schedule, crawl_job *job, oklo_time due) {
    crawl_host *host = job->host;
    schedule->active--;
    schedule->waiting++;
    schedule->memory += job_size(job);
    job->due = due;
    job->next = host->delayed;
    host->delayed = job;
    host->delayed_count++;
    host->active--;
    if (due < host->first_due)
        host->first_due = due;
    update_host(schedule, host);
}

static crawl_host *need_host_of(crawl_schedule *schedule, const char *url) {
    oklo_url parts;
    return oklo_url_parse(&parts, oklo_slice_of(url)) ? NULL : need_host(schedule, &parts);
}

oklo_time schedule_follow(crawl_schedule *schedule, const char *url) {
    crawl_host *host = need_host_of(schedule, url);
    if (!host)
        return 0;
    oklo_time now = oklo_loop_read_clock(schedule->loop);
    if (host->paused_until > now)
        return host->paused_until;
    host->ready_at = (host->ready_at > now ? host->ready_at : now) + schedule->interval;
    update_host(schedule, host);
    return 0;
}

/* Only the refusal that begins a pause is counted: the others were merely under way with it. */
oklo_time schedule_pause(crawl_schedule *schedule, crawl_job *job, const char *url,
                         oklo_time duration) {
    crawl_host *host = need_host_of(schedule, url);
    if (!host)
        return 0;
    oklo_time now = oklo_loop_read_clock(schedule->loop), end = now + duration;
    if (host->paused_until <= now) {
        if (job->pauses == MAX_PAUSES || job->host->pauses == MAX_PAUSES) {
            update_host(schedule, host);
            return 0;
        }
        job->pauses++;
        job->host->pauses++;
    }
    if (end < host->paused_until)
        end = host->paused_until;
    if (end > host->ready_at)
        host->ready_at = end;
    host->paused_until = end;
    host->window = 1;
    update_host(schedule, host);
    return end;
}

void schedule_free(crawl_schedule *schedule) {
    for (size_t i = 0; i < SCHEDULE_BUCKETS; i++)
        while (schedule->buckets[i])
            free_host(schedule, schedule->buckets[i], &schedule->buckets[i]);
    free(schedule->heap);
    spill_close(&schedule->spill);
}
