#include "../error.h"

#include "compiler_private.h"

#include <string.h>

const char *oklo_strerror(int error) {
    switch (error) {
    case OKLO_EBACKEND:
        return "No such backend on this platform";
    case OKLO_EADDRESS:
        return "Not a valid address";
    case OKLO_ENONAME:
        return "Host not found";
    case OKLO_ERESOLVE:
        return "Name lookup failed";
    case OKLO_ECONNECT_TIMEOUT:
        return "Timed out connecting";
    case OKLO_ERESPONSE_TIMEOUT:
        return "Timed out waiting for a response";
    case OKLO_EREAD_TIMEOUT:
        return "Timed out waiting for the peer to send";
    case OKLO_EWRITE_TIMEOUT:
        return "Timed out waiting for the peer to read";
    case OKLO_EDEADLINE:
        return "Deadline exceeded";
    case OKLO_ECLOSED:
        return "Connection closed without a response";
    case OKLO_ETRUNCATED:
        return "Message was cut short";
    case OKLO_ETOO_SLOW:
        return "the client was too slow to keep its place on a full server";
    case OKLO_EQUEUE_FULL:
        return "Too many requests are waiting";
    case OKLO_ENO_TRANSPORT:
        return "https needs a TLS transport, and none is configured";
    case OKLO_ETRANSPORT:
        return "TLS or other transport failure";
    case OKLO_ECERTIFICATE:
        return "The peer's certificate could not be verified";
    case OKLO_EURL:
        return "Malformed URL";
    case OKLO_EURL_SCHEME:
        return "URL scheme is not http or https";
    case OKLO_EURL_HOST:
        return "URL has a missing or malformed host";
    case OKLO_EURL_PORT:
        return "URL has a malformed port";
    case OKLO_EURL_TOO_LONG:
        return "URL is too long";
    case OKLO_EESCAPE:
        return "Malformed percent escape";
    case OKLO_EREQUEST_LINE:
        return "Malformed request line";
    case OKLO_ESTATUS_LINE:
        return "Malformed status line";
    case OKLO_EVERSION:
        return "Unsupported HTTP version";
    case OKLO_EFIELD:
        return "Malformed or forbidden header field";
    case OKLO_EHOST_FIELD:
        return "Missing, repeated or malformed Host field";
    case OKLO_ECONTENT_LENGTH:
        return "Malformed or conflicting Content-Length";
    case OKLO_EFRAMING:
        return "Ambiguous message framing";
    case OKLO_ECODING:
        return "Unsupported transfer coding";
    case OKLO_ECHUNK:
        return "Malformed chunk";
    case OKLO_EEXPECTATION:
        return "Unsupported expectation";
    case OKLO_ELINE_TOO_LONG:
        return "Request or status line is too long";
    case OKLO_EHEAD_TOO_LARGE:
        return "Header fields are too large or too many";
    case OKLO_EBODY_TOO_LARGE:
        return "Body is too large";
    case OKLO_EBODY_LENGTH:
        return "Body differs from its declared length";
    case OKLO_EREDIRECTS:
        return "Too many redirects";
    case OKLO_EPROXY:
        return "The proxy refused the tunnel";
    case OKLO_EFRAME:
        return "Malformed frame";
    case OKLO_EFRAME_TOO_LARGE:
        return "Frame is too large";
    case OKLO_EKEY:
        return "Key is empty, too long or has a forbidden byte";
    case OKLO_EREMOTE:
        return "The server reported an error";
    case OKLO_ENO_ENDPOINT:
        return "No endpoint to call";
    case OKLO_ENOT_SHARDABLE:
        return "Request has no shard key";
    case OKLO_ESHARD_UNAVAILABLE:
        return "Shard is not available";
    default:
        return strerror((int)-(unsigned)error);
    }
}
