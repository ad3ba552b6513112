/* Bodies for the random tests. Each is a string of short records, which hold its owner's number,
 * their own position and a checksum; so a byte that is lost, repeated or misdirected shows. */
#ifndef OKLO_TESTS_SUPPORT_RANDOM_STAMPED_BODY_H
#define OKLO_TESTS_SUPPORT_RANDOM_STAMPED_BODY_H

#include <oklo/net/slice.h>

typedef struct stamped_body {
    char *data; /* From malloc. */
    size_t size;
} stamped_body;

/* `kind` is a letter that tells a call's request from its reply. */
stamped_body stamped_body_make(char kind, size_t owner, size_t size);

/* Fails the test unless `piece` is what the body has at *offset, and moves that past it. */
void stamped_body_check(stamped_body body, size_t *offset, oklo_slice piece);

/* The same for what claims to be all of it. */
void stamped_body_check_whole(stamped_body body, oklo_slice whole);

/* A piece of random size from *offset on, which it moves past it. Some of the body must be left. */
oklo_slice stamped_body_next(stamped_body body, size_t *offset);

#endif
