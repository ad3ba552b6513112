#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define LIMIT 20

#ifndef FALLBACK
#define FALLBACK 20
#endif

enum { IDLE = 10, BUSY, OPEN };

typedef long callback, pair;

typedef union state {
    callback number;
} state;

static const pair count = 30, table[] = {IDLE, BUSY};

static long twice(long number) {
    return number * LIMIT;
}

static int (*value(void))(const char *, int) {
    return access;
}

__attribute__((used)) static const int target = 70;
__asm__(".set oklo_alias, target");
extern const int oklo_alias;

void oklo_print_first(void);

int main(void) {
    oklo_print_first();
    state now = {OPEN};
    printf("%ld %d %d %d\n", twice(count) + table[1] + now.number, value()(".", F_OK), O_APPEND,
           oklo_alias);
    printf("%d %s:%d\n", FALLBACK, __FILE__, __LINE__);
    return 0;
}
