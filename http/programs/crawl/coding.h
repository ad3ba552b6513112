/* Telling a page from an encoded form of it, which crawl does not decode. */
#ifndef OKLO_HTTP_PROGRAMS_CRAWL_CODING_H
#define OKLO_HTTP_PROGRAMS_CRAWL_CODING_H

#include <oklo/http/field.h>

/* A coding of the response that the request's Accept-Encoding did not ask for, or an empty slice.
 */
oklo_slice coding_not_asked_for(oklo_http_fields request, oklo_http_fields response);

#endif
