/* File systems that fold names, have coarse times, fail, or change under the server. The calls
 * that reach them are replaced here, which needs Linux. */
#undef _FORTIFY_SOURCE
#include "../../support/http/site.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static raw_peer client;

static void forbid(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond_text(request, 403, NULL);
}

static void start(void) {
    static const char *const files[] = {"root/private/x",  "root/public/x",      "root/key",
                                        "root/ann/mail/x", "root/caf\xc3\xa9/x", "root/a/b/c"};
    static const char *const guards[] = {"/files/private/*", "/files/key", "/files/:user/mail/*",
                                         "/files/caf%C3%A9/*", "/files/A/b/*"};
    site_enter();
    for (size_t i = 0; i < COUNT(files); i++)
        site_write_text(files[i], "text");
    site_serve(&client, (oklo_http_files_options){0});
    for (size_t i = 0; i < COUNT(guards); i++)
        assert_ok(oklo_http_route(test_server, NULL, guards[i], forbid, NULL));
}

TEST(a_name_that_only_looks_like_a_guarded_one_is_served) {
    start();
    site_write_text("root/privateer/x", "other");
    site_expect(&client, "privateer/x", 200, "other");
    if (mkdir("root/PRIVATE", 0700) == 0) {
        site_write_text("root/PRIVATE/x", "other");
        site_expect(&client, "PRIVATE/x", 200, "other");
    }
    peer_close(&client);
}

TEST(a_folder_does_not_get_round_a_route_that_covers_its_index) {
    static const struct {
        const char *method, *pattern, *file, *folder;
        int status;
    } cases[] = {
        {NULL, "/files/b/index.html", "root/b/index.html", "b/", 404},
        {"GET", "/files/c/:name", "root/c/index.html", "c/", 404},
        {NULL, "/files/:any/d/index.html", "root/public/d/index.html", "public/d/", 404},
        /* These take another method, lose to the files, or stand beside the home page. */
        {"POST", "/files/e/index.html", "root/e/index.html", "e/", 200},
        {NULL, "/:any/f/index.html", "root/f/index.html", "f/", 200},
        {NULL, "/files/:name", "root/index.html", "", 200},
        {NULL, "/files/index.html", "root/index.html", "", 404},
    };
    start();
    for (size_t i = 0; i < COUNT(cases); i++) {
        site_write_text(cases[i].file, "index");
        assert_ok(oklo_http_route(test_server, cases[i].method, cases[i].pattern, forbid, NULL));
        site_expect(&client, cases[i].folder, cases[i].status, NULL);
    }
    peer_close(&client);
}

#if defined __linux__ && defined __LP64__
#include <sys/syscall.h>

static bool folds;
static int open_error, status_calls;
static time_t status_time;
static bool swaps_before_open;
static const char *written_before_read;
static off_t size_before_read;

/* Below "root", ignores case, composes an e with its accent, and takes the Kelvin sign for a k. */
static const char *fold(const char *path, char out[PATH_MAX]) {
    if (!folds)
        return path;
    const char *root = strstr(path, "/root/");
    char *end = mempcpy(out, path, root ? (size_t)(root - path) : 0);
    for (path = root ? root : path; *path; path++) {
        bool is_accent = strncasecmp(path, "e\xcc\x81", 3) == 0;
        if (is_accent || strncmp(path, "\xe2\x84\xaa", 3) == 0) {
            end = stpcpy(end, is_accent ? "\xc3\xa9" : "k");
            path += 2;
        } else {
            *end++ = (char)tolower((unsigned char)*path);
        }
    }
    *end = '\0';
    return out;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int openat(int folder, const char *path, int flags, ...) {
    if (swaps_before_open && strstr(path, "/..1")) {
        swaps_before_open = false;
        assert_ok(rename("root/..next", "root/..data") || unlink("root/..1/a") ||
                  rmdir("root/..1"));
    }
    errno = open_error;
    return errno ? -1 : (int)syscall(SYS_openat, folder, fold(path, (char[PATH_MAX]){0}), flags, 0);
}

int fstatat(int folder, const char *path, struct stat *status, int flags) {
    status_calls++;
    int result =
        (int)syscall(SYS_newfstatat, folder, fold(path, (char[PATH_MAX]){0}), status, flags);
    if (status_time)
        status->st_mtim = status->st_ctim = (struct timespec){.tv_sec = status_time};
    return result;
}

int fstat(int fd, struct stat *status) {
    int result = (int)syscall(SYS_fstat, fd, status);
    if (status_time)
        status->st_mtim = status->st_ctim = (struct timespec){.tv_sec = status_time};
    if (written_before_read)
        site_write("root/file", written_before_read, (size_t)size_before_read);
    return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

TEST(a_link_that_is_swapped_while_it_is_followed_gives_the_new_file) {
    start();
    site_write_text("root/..1/a", "old");
    site_write_text("root/..2/a", "new");
    assert_ok(symlink("..1", "root/..data") || symlink("..2", "root/..next") ||
              symlink("..data/a", "root/link"));
    swaps_before_open = true;
    site_expect(&client, "link", 200, "new");
    peer_close(&client);
}

TEST(no_name_that_the_file_system_folds_gets_round_a_route) {
    static const char *const paths[] = {"PRIVATE/x",   "%50rivate/X", "privatE/",     "KEY",
                                        "%E2%84%AAey", "ANN/Mail/x",  "cafe%CC%81/x", "CAF%C3%A9/x",
                                        "a/b/c",       "a/B/c",       "A/B/c"};
    start();
    folds = true;
    site_expect(&client, "private/x", 403, NULL);
    site_expect(&client, "PUBLIC/X", 200, "text");
    for (size_t i = 0; i < COUNT(paths); i++)
        site_expect(&client, paths[i], 404, NULL);
    folds = false;
    peer_close(&client);
}

TEST(a_cached_file_is_not_searched_for_siblings_again) {
    start();
    test_freeze_clock();
    status_time = 784111777; /* Old enough to be kept. */
    for (int i = 0; i < 2; i++) {
        status_calls = 0;
        site_ask(&client, "GET", "public/x", "Accept-Encoding: gzip, br\r\n");
        reply_expect(&client, 200, "text");
    }
    ck_assert_int_eq(status_calls, 1);
    peer_close(&client);
}

TEST(only_absence_is_404) {
    static const int answers[][2] = {{EAGAIN, 503}, {ESTALE, 503}, {EINTR, 503}, {ETIMEDOUT, 503},
                                     {EIO, 500},    {EACCES, 403}, {ENOENT, 404}};
    start();
    for (size_t i = 0; i < COUNT(answers); i++) {
        open_error = answers[i][0];
        site_expect(&client, "public/x", answers[i][1], NULL);
    }
    open_error = 0;
    peer_close(&client);
}

TEST(a_file_under_a_lease_is_503_until_it_is_given_up) {
    start();
    signal(SIGIO, SIG_IGN);
    int fd = open("root/public/x", O_RDWR);
    if (fcntl(fd, F_SETLEASE, F_WRLCK) == 0)
        site_expect(&client, "public/x", 503, NULL);
    close(fd);
    site_expect(&client, "public/x", 200, "text");
    peer_close(&client);
}

TEST(a_small_file_that_is_rewritten_is_served_as_it_was_read) {
    static const char *const versions[] = {"a longer one", "short", "", "again"};
    start();
    site_write_text("root/file", "first");
    for (size_t i = 0; i < COUNT(versions); i++) {
        written_before_read = versions[i];
        size_before_read = (off_t)strlen(versions[i]);
        site_expect(&client, "file", 200, versions[i]);
    }
    size_before_read = 20000;
    written_before_read = pattern_bytes(20000);
    site_expect(&client, "file", 503, NULL);
    written_before_read = NULL;
    peer_close(&client);
}

static int resume_since(const char *date) {
    char fields[128];
    snprintf(fields, sizeof fields, "Range: bytes=1-\r\nIf-Range: %s\r\n", date);
    site_ask(&client, "GET", "public/x", fields);
    return reply_read(&client).status;
}

TEST(a_download_resumes_by_date_if_only_one_version_can_have_it) {
    start();
    test_freeze_clock();
    status_time = 784111777;
    ck_assert_int_eq(resume_since("Sun, 06 Nov 1994 08:49:37 GMT"), 206);
    ck_assert_int_eq(resume_since("Sun, 06 Nov 1994 08:49:38 GMT"), 200);
    site_write_text("root/public/x.gz", "packed");
    test_advance_clock(OKLO_SECOND);
    ck_assert_int_eq(resume_since("Sun, 06 Nov 1994 08:49:37 GMT"), 200);
    assert_ok(unlink("root/public/x.gz"));
    status_time = 7258118400; /* That second is not over. */
    ck_assert_int_eq(resume_since("Wed, 01 Jan 2200 00:00:00 GMT"), 200);
    status_time = 0;
    peer_close(&client);
}

/* The status of a request that is on condition of the tag from the one before. */
static int revalidate(void) {
    char field[128];
    site_ask(&client, "HEAD", "large", "");
    server_reply reply = reply_read_head(&client);
    snprintf(field, sizeof field, "If-None-Match: %s\r\n", site_field(&reply, "ETag"));
    site_ask(&client, "HEAD", "large", field);
    return reply_read_head(&client).status;
}

TEST(the_tag_of_a_large_file_counts_only_once_its_times_would_show_a_change) {
    start();
    site_write("root/large", pattern_bytes(20000), 20000);
    int status;
    do {
        status_time = time(NULL);
        status = revalidate();
    } while (time(NULL) != status_time);
    ck_assert_int_eq(status, 200);
    status_time -= 2;
    ck_assert_int_eq(revalidate(), 304);
    peer_close(&client);
}
#endif
