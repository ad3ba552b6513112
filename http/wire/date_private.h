/* HTTP's dates (RFC 9110 5.6.7). */
#ifndef OKLO_HTTP_WIRE_DATE_PRIVATE_H
#define OKLO_HTTP_WIRE_DATE_PRIVATE_H

#include "../../net/slice.h"

#include <time.h>

enum { OKLO_HTTP_DATE_SIZE = sizeof "Sun, 06 Nov 1994 08:49:37 GMT" - 1 };

/* Writes OKLO_HTTP_DATE_SIZE bytes, and returns their end. */
char *oklo_http_put_date(char *out, time_t moment);

/* Reads the current form or either obsolete one. */
bool oklo_http_parse_date(oklo_slice text, time_t *moment);

#endif
