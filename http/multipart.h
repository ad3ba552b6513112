/* Reads a multipart/form-data body (RFC 7578) as it arrives, in flat memory and linear time. */
#ifndef OKLO_HTTP_MULTIPART_H
#define OKLO_HTTP_MULTIPART_H

#include "request.h"

OKLO_BEGIN_DECLS

/* It is valid until the part has ended. Both names are UTF-8, with control codes and malformed
 * bytes written as %XX. */
typedef struct oklo_multipart_part {
    const char *name;
    /* NULL if the part is no file, and "" if no file was chosen. It has no folder part, and is
     * never "." or "..". */
    const char *filename;
    oklo_slice content_type; /* Its data is NULL if the part states none. */
    oklo_http_fields fields;
} oklo_multipart_part;

/* oklo_http_pause holds back all four callbacks, short of a failure. Only on_end is required. */
typedef struct oklo_multipart_handler {
    void (*on_part)(oklo_http_request *request, const oklo_multipart_part *part, void *context);
    /* The piece is never empty, and is valid during the call. */
    void (*on_data)(oklo_http_request *request, oklo_slice piece, void *context);
    /* The part is whole. One that is cut short gets no such call. */
    void (*on_part_end)(oklo_http_request *request, void *context);
    /* Comes exactly once, and last. The request must still be finished, here or later. `error` is 0
     * if the whole form has come, or else OKLO_ETRUNCATED, OKLO_EPART, OKLO_EFIELD, OKLO_ECODING,
     * that of a limit below, or a reason that on_abort would give.
     *
     * Finishing the request early brings -ECANCELED: once the request's current callback returns,
     * or outside one, from within the finishing call. An answer made here is then ignored. */
    void (*on_end)(oklo_http_request *request, int error, void *context);

    size_t max_parts;    /* OKLO_ETOO_MANY_PARTS. Default 1,000. */
    size_t max_head;     /* Of a part: OKLO_EHEAD_TOO_LARGE. Default 8 KiB. */
    size_t max_preamble; /* All text outside the parts: OKLO_EPREAMBLE. Default 8 KiB. */
} oklo_multipart_handler;

/* Takes the place of oklo_http_set_events, and borrows `handler` until on_end. After an error no
 * callback comes, and the request is the caller's to answer.
 * Errors: OKLO_EBOUNDARY if the body is not declared as such a form; -EINVAL if the route does not
 * stream, the body is being read already or there is no on_end; -EPIPE; -ENOMEM. */
int oklo_http_read_multipart(oklo_http_request *request, const oklo_multipart_handler *handler,
                             void *context);

OKLO_END_DECLS
#endif
