/* Which failures are worth another try, and after how long. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_RETRY_H
#define OKLO_HTTP_PROGRAMS_CRAWL_RETRY_H

#include <oklo/http/client.h>

enum { MAX_PAUSE_SECONDS = 300 };

/* The pause that a 429 or 503 asks for: 0 if it asks for none, and OKLO_NEVER if it is too long. */
oklo_time retry_pause(const oklo_http_response *response);

/* Whether the cause may pass. Every request is a GET, so sending it again does no harm. */
bool retry_may_help(int status, int error);

/* The wait after that many earlier retries. `seed` spreads out URLs that failed together. */
oklo_time retry_backoff(unsigned retries, uint64_t seed);

#endif
