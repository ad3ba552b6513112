/* https, the same way in every program, in builds with OpenSSL and without. */
#ifndef OKLO_HTTP_PROGRAMS_SUPPORT_TLS_H
#define OKLO_HTTP_PROGRAMS_SUPPORT_TLS_H

#include "options.h"

#include <oklo/net/transport.h>

/* ---- The command line ---- */

#define TLS_SERVER_HELP                                                                            \
    "  --cert FILE          speak https with this certificate chain; SIGUSR1 reads it again\n"     \
    "  --key FILE           its private key; default: in the same file\n"                          \
    "  --client-cacert FILE admit only clients whose certificates these have issued\n"

/* The values of the options, for each side of a connection that the program may be. */
enum {
    TLS_CLIENT_TRUSTED = 256,
    TLS_CLIENT_CERTIFICATE,
    TLS_CLIENT_KEY,
    TLS_SERVER_TRUSTED,
    TLS_SERVER_CERTIFICATE,
    TLS_SERVER_KEY,
};

/* Each may be NULL. */
typedef struct tls_files {
    const char *trusted, *certificate, *key;
} tls_files;

typedef struct tls_settings {
    tls_files client, server;
} tls_settings;

/* Takes optarg and returns true, if the option is one of those. */
bool read_tls_option(int option, tls_settings *chosen);

/* Call it after the last option. It exits if one of them lacks its certificate. */
void check_tls(const command_line *line, const tls_settings *chosen);

/* ---- Transports ----
 * These are for a program's start: they exit with status 1 and one line if a file cannot be used,
 * or if the build has no TLS and it is asked for. */

/* For an HTTP client on one thread. Unless it `is_needed` or a file is given, nothing is read
 * before the first https connection, and a build without TLS returns NULL. */
oklo_transport *open_client_tls(const char *program, const tls_files *files, bool is_needed);

/* NULL without a certificate. A program has at most one. */
oklo_transport *open_server_tls(const char *program, const tls_files *files);

/* Makes SIGUSR1 read that one's certificate and key again, if there is one, and say the outcome on
 * stderr. Call it for one of the loops. Errors: those of oklo_signal_start. */
int watch_certificate(oklo_loop *loop);

/* Call it once the loops are destroyed. NULL is ignored. */
void close_tls(oklo_transport *transport);

/* As oklo_strerror, but for OKLO_ENO_TRANSPORT it says why there is none. */
const char *describe_error(int error);

#endif
