/* A service that answers as a test tells it to, and records what it is asked. */
#ifndef OKLO_TESTS_SUPPORT_NET_MOCK_SERVICE_H
#define OKLO_TESTS_SUPPORT_NET_MOCK_SERVICE_H

#include "../future_probe.h"

#include <oklo/net/service/service.h>

/* Requests are strings. One that starts with "get" is idempotent. */
#define MOCK_GET ((void *)"get")
#define MOCK_POST ((void *)"post")

/* The reply that the mock's protocol calls a failure. */
extern char mock_bad_reply[];

typedef struct mock_answer {
    oklo_time delay; /* OKLO_NEVER: until it is cancelled. */
    int error;
    bool not_started;
    uint64_t number;
    bool owned; /* The reply is allocated, instead of a number. */
    bool bad;   /* The reply is mock_bad_reply. */
} mock_answer;

typedef struct mock_service {
    const mock_answer *script; /* The first calls get these, and the rest get `answer`. */
    size_t script_size;
    mock_answer answer;
    oklo_status status;

    oklo_service *service; /* NULL once it is freed. */
    size_t calls, pending, cancelled;
    const char *request; /* These two are the last call's. */
    oklo_context context;
} mock_service;

/* NULL if there is no memory. `mock` must outlive the service. */
oklo_service *mock_service_create(mock_service *mock);

/* Makes a call, and returns its result, moving the frozen clock on until there is one. */
oklo_result mock_call(oklo_service *service, void *request);

#endif
