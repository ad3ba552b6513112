#include "site.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char folder[] = "/tmp/oklo-site-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void site_enter(void) {
    ck_assert_ptr_nonnull(mkdtemp(folder));
    assert_ok(atexit(remove_folder));
    assert_ok(chdir(folder));
    assert_ok(mkdir("root", 0755));
}

void site_write(const char *path, const void *data, size_t size) {
    char above[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(above, sizeof above, "%.*s", (int)(slash - path), path);
        mkdir(above, 0755);
    }
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(data, 1, size, file), size);
    assert_ok(fclose(file));
}

void site_write_text(const char *path, const char *text) {
    site_write(path, text, strlen(text));
}

void site_serve(raw_peer *client, oklo_http_files_options options) {
    options.root = options.root ? options.root : "root";
    server_start(client, NULL);
    assert_ok(oklo_http_route_files(test_server, "/files/*", &options));
}

void site_ask(raw_peer *client, const char *method, const char *path, const char *fields) {
    char *text;
    ck_assert_int_gt(asprintf(&text, HEAD_OF("%s /files/%s", "%s"), method, path, fields), 0);
    peer_send(client, text);
    free(text);
}

server_reply site_expect(raw_peer *client, const char *path, int status, const char *body) {
    site_ask(client, "GET", path, "");
    server_reply reply = reply_read(client);
    ck_assert_msg(reply.status == status, "%.100s gave %d, not %d", path, reply.status, status);
    if (body)
        ck_assert_str_eq(reply.body, body);
    return reply;
}

const char *site_field(const server_reply *reply, const char *name) {
    static char text[256];
    size_t skipped = (size_t)snprintf(text, sizeof text, "\r\n%s: ", name);
    const char *line = strstr(reply->head, text);
    const char *value = line ? line + skipped : "";
    snprintf(text, sizeof text, "%.*s", (int)strcspn(value, "\r"), value);
    return text;
}
