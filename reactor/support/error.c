#include "../error.h"

#include "compiler_private.h"

#include <string.h>

static const struct {
    int code;
    const char *text;
} messages[] = {
    {OKLO_EBACKEND, "No such backend on this platform"},
    {OKLO_EADDRESS, "Not a valid address"},
    {OKLO_ENONAME, "Host not found"},
    {OKLO_ERESOLVE, "Name lookup failed"},
    {OKLO_ECONNECT_TIMEOUT, "Timed out connecting"},
    {OKLO_ERESPONSE_TIMEOUT, "Timed out waiting for a response"},
    {OKLO_EREAD_TIMEOUT, "Timed out waiting for the peer to send"},
    {OKLO_EWRITE_TIMEOUT, "Timed out waiting for the peer to read"},
    {OKLO_EDEADLINE, "Deadline exceeded"},
    {OKLO_ECLOSED, "Connection closed without a response"},
    {OKLO_ETRUNCATED, "Message was cut short"},
    {OKLO_ETOO_SLOW, "The client was too slow to keep its place on a full server"},
    {OKLO_EQUEUE_FULL, "Too many requests are waiting"},
    {OKLO_ENO_TRANSPORT, "https needs a TLS transport, and none is configured"},
    {OKLO_ETRANSPORT, "TLS or other transport failure"},
    {OKLO_ECERTIFICATE, "The peer's certificate could not be verified"},
    {OKLO_EURL, "Malformed URL"},
    {OKLO_EURL_SCHEME, "URL scheme is not http or https"},
    {OKLO_EURL_HOST, "URL has a missing or malformed host"},
    {OKLO_EURL_PORT, "URL has a malformed port"},
    {OKLO_EURL_TOO_LONG, "URL is too long"},
    {OKLO_EESCAPE, "Malformed percent escape"},
    {OKLO_EREQUEST_LINE, "Malformed request line"},
    {OKLO_ESTATUS_LINE, "Malformed status line"},
    {OKLO_EVERSION, "Unsupported HTTP version"},
    {OKLO_EFIELD, "Malformed or forbidden header field"},
    {OKLO_EHOST_FIELD, "Missing, repeated or malformed Host field"},
    {OKLO_ECONTENT_LENGTH, "Malformed or conflicting Content-Length"},
    {OKLO_EFRAMING, "Ambiguous message framing"},
    {OKLO_ECODING, "Unsupported transfer coding"},
    {OKLO_ECHUNK, "Malformed chunk"},
    {OKLO_EEXPECTATION, "Unsupported expectation"},
    {OKLO_ELINE_TOO_LONG, "Request or status line is too long"},
    {OKLO_EHEAD_TOO_LARGE, "Header fields are too large or too many"},
    {OKLO_EBODY_TOO_LARGE, "Body is too large"},
    {OKLO_EBODY_LENGTH, "Body differs from its declared length"},
    {OKLO_EREDIRECTS, "Too many redirects"},
    {OKLO_EPROXY, "The proxy refused the tunnel"},
    {OKLO_EFRAME, "Malformed frame"},
    {OKLO_EFRAME_TOO_LARGE, "Frame is too large"},
    {OKLO_EKEY, "Key is empty, too long or has a forbidden byte"},
    {OKLO_EREMOTE, "The server reported an error"},
    {OKLO_ENO_ENDPOINT, "No endpoint to call"},
    {OKLO_ENOT_SHARDABLE, "Request has no shard key"},
    {OKLO_ESHARD_UNAVAILABLE, "Shard is not available"},
};

const char *oklo_strerror(int error) {
    for (size_t i = 0; i < OKLO_COUNT(messages); i++)
        if (messages[i].code == error)
            return messages[i].text;
    return strerror((int)-(unsigned)error);
}
