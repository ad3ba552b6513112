/* A temporary folder of files to serve, removed when the test ends. */
#ifndef OKLO_TESTS_SUPPORT_HTTP_SITE_H
#define OKLO_TESTS_SUPPORT_HTTP_SITE_H

#include "server_fixture.h"

#include <oklo/http/files.h>

/* Makes the folder, with an empty "root" in it, and moves the process there. */
void site_enter(void);

/* Writes a file, and the folders above it. */
void site_write(const char *path, const void *data, size_t size);
void site_write_text(const char *path, const char *text);

/* Starts the server, with "root" at /files/, and connects the client. */
void site_serve(raw_peer *client, oklo_http_files_options options);

/* Asks for /files/PATH, with more field lines. */
void site_ask(raw_peer *client, const char *method, const char *path, const char *fields);

/* `body` may be NULL for any. */
server_reply site_expect(raw_peer *client, const char *path, int status, const char *body);

/* The value of a field, until the next call; "" if there is none. */
const char *site_field(const server_reply *reply, const char *name);

#endif
