#ifdef NEVER_DEFINED
#include "shared_private.h"
#endif
#include "shared_private.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#define LIMIT 1
#define SPELL(name) #name
#define SIZE_OF(name) SIZE_##name

#ifndef O_APPEND
#define O_APPEND 0
#endif
#ifndef FALLBACK
#define FALLBACK 1
#endif

enum { IDLE = 1, BUSY, SIZE_SMALL };

typedef int (*callback)(int);

struct job {
    int (*value)(int);
    callback count, others[BUSY];
    unsigned flags : BUSY;
};

typedef struct state {
    enum { OPEN = 5 } phase;
} state;

static const int count = 3, table[] = {IDLE, BUSY}, named = 4;

static int value(int number) {
    return number + LIMIT;
}

/* These share their names with a tag of the system's, and a function that only second.c sees. */
static int linger(void) {
    return (int)sizeof(struct linger);
}

static int (*const access)(int) = value;

int oklo_run_job(const job *work) {
    return work->value(count) + work->count(table[1]);
}

void oklo_print_first(void) {
    job work = {.value = value, .count = twice};
    state now = {OPEN};
    printf("value count %d %d %d %d\n", oklo_run_job(&work), PLACE_OF(pair, count), linger(),
           access((int)now.phase));
    printf("%s %d %d %d line %d\n", SPELL(named), named, SIZE_OF(SMALL), FALLBACK, __LINE__);
}
