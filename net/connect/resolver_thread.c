/* Blocking lookups, each on a thread of its own.
 *
 * getaddrinfo cannot be interrupted, so a thread may outlive the loop. That is why these are not
 * worker jobs, which teardown joins, and why the struct comes from malloc: it is the only memory
 * that the thread touches, and the thread may be the one to free it. */
#include "resolver_private.h"

#include "../../reactor/support/compiler_private.h"
#include "../../reactor/system/thread_private.h"
#include "../socket/socket_private.h"

#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A lookup that has taken this long is waiting on the network, and teardown does not wait too. */
#define MAX_TEARDOWN_WAIT (100 * OKLO_MILLISECOND)

struct oklo_lookup_thread {
    /* The thread sets it on finishing, and the loop on leaving. Whoever finds it set cleans up. */
    atomic_int finished; /* To exchange a bool, some processors need libatomic. */
    pthread_t id;
    oklo_post post;
    oklo_loop *loop;
    oklo_lookup *lookup; /* NULL once the answer is not wanted. */
    oklo_time started_at;
    oklo_lookup_function *look_up;
    void *context;
    char name[OKLO_HOST_SIZE];
    int result;
    oklo_address addresses[OKLO_MAX_ADDRESSES];
};

#ifndef EAI_NODATA
#define EAI_NODATA EAI_NONAME
#endif

static int translate(int failure) {
    /* With no descriptor to read its files by, getaddrinfo may claim that the name does not exist.
     * glibc leaves the cause in errno, and FreeBSD does not. */
    int shortage = oklo_is_out_of_descriptors(-errno) ? -errno : oklo_socket_check_descriptors();
    if (shortage)
        return shortage;
    if (failure == EAI_MEMORY)
        return -ENOMEM;
    bool unknown = failure == EAI_NONAME;
    unknown |= failure == EAI_NODATA;
    return unknown ? OKLO_ENONAME : OKLO_ERESOLVE;
}

static int ask_the_system(const char *name, oklo_address addresses[OKLO_MAX_ADDRESSES],
                          void *context) {
    (void)context;
    /* No AI_ADDRCONFIG: it can hide localhost on a machine that is offline. */
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *list = NULL;
    int shortage = oklo_socket_check_descriptors(); /* By afterwards, one may have been closed. */
    if (shortage)
        return shortage;
    errno = 0;
    int failure = getaddrinfo(name, NULL, &hints, &list);
    if (failure)
        return translate(failure);
    int count = 0;
    for (struct addrinfo *item = list; item && count < OKLO_MAX_ADDRESSES; item = item->ai_next) {
        if (item->ai_family != AF_INET && item->ai_family != AF_INET6)
            continue;
        memcpy(&addresses[count].as, item->ai_addr, item->ai_addrlen);
        addresses[count++].size = item->ai_addrlen;
    }
    freeaddrinfo(list);
    return count;
}

static void on_returned(oklo_loop *loop, oklo_post *post) {
    (void)loop;
    oklo_lookup_thread *thread = OKLO_CONTAINER_OF(post, oklo_lookup_thread, post);
    if (thread->lookup) {
        pthread_join(thread->id, NULL); /* Posting was its last act. */
        oklo_lookup_answer(thread->lookup, OKLO_MIN(thread->result, 0), thread->addresses,
                           (size_t)OKLO_MAX(thread->result, 0));
    }
    free(thread);
}

static void *run(void *argument) {
    oklo_lookup_thread *thread = argument;
    thread->result = thread->look_up(thread->name, thread->addresses, thread->context);
    if (atomic_exchange(&thread->finished, true))
        free(thread);
    else
        oklo_loop_post(thread->loop, &thread->post, on_returned);
    return NULL;
}

int oklo_lookup_thread_start(oklo_lookup_thread **result, oklo_loop *loop, oklo_lookup *lookup,
                             const char *name, const oklo_resolver_options *options) {
    oklo_lookup_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return -ENOMEM;
    thread->loop = loop;
    thread->lookup = lookup;
    thread->started_at = oklo_loop_now(loop);
    thread->look_up = OKLO_OR_DEFAULT(options->look_up, ask_the_system);
    thread->context = options->context;
    memcpy(thread->name, name, strlen(name) + 1);
    int error = oklo_thread_start(&thread->id, run, thread);
    if (error)
        free(thread);
    else
        *result = thread;
    return error;
}

void oklo_lookup_thread_abandon(oklo_lookup_thread *thread, oklo_time *waited) {
    bool is_recent = oklo_loop_now(thread->loop) - thread->started_at < MAX_TEARDOWN_WAIT;
    while (is_recent && *waited < MAX_TEARDOWN_WAIT && !atomic_load(&thread->finished)) {
        nanosleep(&(struct timespec){.tv_nsec = OKLO_MILLISECOND}, NULL);
        *waited += OKLO_MILLISECOND;
    }
    pthread_t id = thread->id;
    thread->lookup = NULL;
    if (atomic_exchange(&thread->finished, true))
        pthread_join(id, NULL); /* Its post frees the struct. */
    else
        pthread_detach(id);
}

void oklo_lookup_thread_forget(oklo_lookup_thread *thread) {
    thread->lookup = NULL;
    if (!atomic_load(&thread->finished))
        free(thread);
}
