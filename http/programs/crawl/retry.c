#include "retry.h"

#include <time.h>

/* "Retry-After: 0" is often a fraction of a second, rounded down. */
#define MIN_PAUSE (200 * OKLO_MILLISECOND)
#define FIRST_BACKOFF (500 * OKLO_MILLISECOND)
enum { MAX_DOUBLINGS = 6 };

/* A date is measured against the server's own, since its clock may differ from ours. */
static bool read_retry_after(oklo_http_fields fields, uint64_t *seconds) {
    oklo_slice value = oklo_http_fields_get(fields, "retry-after");
    int64_t moment, now;
    if (oklo_http_parse_date(value, &moment)) {
        if (!oklo_http_parse_date(oklo_http_fields_get(fields, "date"), &now))
            now = time(NULL);
        *seconds = moment > now ? (uint64_t)(moment - now) : 0;
        return true;
    }
    int error = oklo_slice_to_number(oklo_slice_cut(&value, '.'), seconds);
    if (error == -ERANGE)
        *seconds = UINT64_MAX;
    else if (!error && value.size && *seconds < MAX_PAUSE_SECONDS)
        ++*seconds; /* Some servers send a fraction. */
    return error != -EINVAL;
}

oklo_time retry_pause(const oklo_http_response *response) {
    uint64_t seconds = 0;
    if ((response->status != 429 && response->status != 503) ||
        !read_retry_after(response->fields, &seconds))
        return 0;
    if (seconds > MAX_PAUSE_SECONDS)
        return OKLO_NEVER;
    return seconds ? seconds * OKLO_SECOND : MIN_PAUSE;
}

bool retry_may_help(int status, int error) {
    static const int passing[] = {
        -ECONNREFUSED,          -ECONNRESET,        -ECONNABORTED,       -EPIPE,
        -EHOSTUNREACH,          -EHOSTDOWN,         -ENETUNREACH,        -ENETDOWN,
        -EADDRNOTAVAIL,         -ETIMEDOUT,         OKLO_ERESOLVE,       OKLO_ECONNECT_TIMEOUT,
        OKLO_ERESPONSE_TIMEOUT, OKLO_EREAD_TIMEOUT, OKLO_EWRITE_TIMEOUT, OKLO_EDEADLINE,
        OKLO_ECLOSED,           OKLO_ETRUNCATED,    OKLO_ETRANSPORT};
    if (status >= 400)
        return status == 408 || status == 429 || status / 100 == 5;
    for (size_t i = 0; i < sizeof passing / sizeof *passing; i++)
        if (error == passing[i])
            return true;
    return false;
}

oklo_time retry_backoff(unsigned retries, uint64_t seed) {
    oklo_time wait = FIRST_BACKOFF << (retries < MAX_DOUBLINGS ? retries : MAX_DOUBLINGS);
    return wait + wait / 64 * (seed % 16);
}
