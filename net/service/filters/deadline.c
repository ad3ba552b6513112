/* The deadline filter. */
#include "../filters.h"

static oklo_future *call_with_deadline(oklo_service *service, void *request,
                                       const oklo_context *context) {
    const oklo_time *timeout = service->state;
    oklo_time now = oklo_loop_read_clock(service->loop);
    oklo_context limited = *context;
    limited.deadline = oklo_time_add(now, *timeout);
    if (context->deadline && context->deadline < limited.deadline)
        limited.deadline = context->deadline;
    if (limited.deadline == OKLO_NEVER)
        return oklo_service_call(service->inner, request, context);
    if (limited.deadline <= now)
        return oklo_service_refuse(service, OKLO_EDEADLINE);
    return oklo_future_deadline(oklo_service_call(service->inner, request, &limited),
                                limited.deadline);
}

int oklo_service_add_deadline(oklo_service **service, oklo_time timeout) {
    static const oklo_service_type type = {.call = call_with_deadline,
                                           .state_size = sizeof timeout};
    int error = oklo_service_wrap(service, &type);
    if (!error)
        *(oklo_time *)(*service)->state = timeout;
    return error;
}
