/* http and https URLs (RFC 3986). Nothing here allocates or does I/O.
 *
 * A path, query or fragment may hold spaces, any of "<>^`{|} and bytes beyond ASCII, as people type
 * them and servers send them; they are percent-encoded on the way out. A control byte is refused
 * anywhere. */
#ifndef OKLO_HTTP_URL_H
#define OKLO_HTTP_URL_H

#include "../net/slice.h"
#include "../reactor/error.h"

#include <sys/types.h>

OKLO_BEGIN_DECLS

enum { OKLO_URL_LIMIT = 32 * 1024 }; /* The longest URL, in bytes. */

/* Slices of the text, without their delimiters and not decoded. Userinfo, query and fragment have
 * NULL data if they are absent. */
typedef struct oklo_url {
    oklo_slice scheme, userinfo;
    /* An ASCII name, or an IP address with any zone and no brackets; never "unix:PATH". */
    oklo_slice host;
    oklo_slice authority; /* The host as written, and a port if it needs one. */
    oklo_slice path, query, fragment;
    uint16_t port; /* The scheme's, if the URL has none. */
    bool secure;   /* The scheme is https. */
} oklo_url;

/* Errors: OKLO_EURL_SCHEME for another scheme, OKLO_EURL_HOST, OKLO_EURL_NOT_ASCII, OKLO_EURL_PORT,
 * OKLO_EURL_TOO_LONG; OKLO_EURL for anything else, such as a text with no scheme. */
int oklo_url_parse(oklo_url *url, oklo_slice text);

/* Whether scheme, host and port are all the same. */
bool oklo_url_same_origin(const oklo_url *a, const oklo_url *b);

/* The two functions below write a string in `size` bytes and return its length. They fail with
 * -ERANGE if `size` is less than the function before each asks for. */

/* The room that oklo_url_target needs. */
static inline size_t oklo_url_target_size(const oklo_url *url) {
    return 3 * (url->path.size + url->query.size) + sizeof "/?";
}

/* The path, without "." and ".." segments, and the query: what a request line asks for. Escapes
 * that are already there are kept. */
ssize_t oklo_url_target(const oklo_url *url, char *out, size_t size);

/* The room that oklo_url_resolve needs. */
static inline size_t oklo_url_resolve_size(const oklo_url *base, oklo_slice reference) {
    return sizeof "https://@" + base->authority.size + oklo_url_target_size(base) +
           3 * (base->userinfo.size + reference.size);
}

/* The URL, in printable ASCII, that a link or a Location field names when it is found at `base`.
 * White space round the link is ignored, and its fragment is kept. Also: the errors of
 * oklo_url_parse, of which OKLO_EURL_SCHEME means a link of another kind, such as "mailto:". */
ssize_t oklo_url_resolve(const oklo_url *base, oklo_slice reference, char *out, size_t size);

OKLO_END_DECLS
#endif
