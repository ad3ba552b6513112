/* The sources in this folder use the same names for different things, in each way that the
 * amalgamation's generator must keep apart. Joined or not, they must print the same. */
#ifndef OKLO_TESTS_CLASHES_SHARED_PRIVATE_H
#define OKLO_TESTS_CLASHES_SHARED_PRIVATE_H

#include <stddef.h>

#define PLACE_OF(type, member) ((int)offsetof(type, member))

typedef struct job job;

typedef struct pair {
    int value, count;
} pair;

static inline int twice(int number) {
    return 2 * number;
}

int oklo_run_job(const job *work);
void oklo_print_first(void);

#endif
