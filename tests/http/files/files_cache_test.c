/* The cache of small files. A file is kept only once it is over a second old, so one test, with one
 * wait, goes through every kind of change. */
#include "../../support/http/site.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static raw_peer client;

static void rewrite(oklo_http_request *request, void *context) {
    (void)context;
    site_write_text("root/put", "new");
    oklo_http_respond_text(request, 200, "done");
}

/* Leaves the file in the cache, which shows in its being served with no allocation. */
static void expect_cached(const char *path) {
    site_expect(&client, path, 200, "old");
    size_t made = allocations.made;
    site_expect(&client, path, 200, "old");
    ck_assert_uint_eq(allocations.made, made);
}

static void overwrite_keeping_the_time(const char *path) {
    struct stat before;
    assert_ok(stat(path, &before));
    site_write_text(path, "new");
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {.tv_sec = before.st_mtime}};
    assert_ok(utimensat(AT_FDCWD, path, times, 0));
}

TEST(a_change_to_a_cached_file_shows_in_the_next_request) {
    test_keep_spares();
    static const char *const paths[] = {"root/written", "root/replaced", "root/deleted",
                                        "root/linked",  "root/put",      "root/kept"};
    site_enter();
    for (size_t i = 0; i < COUNT(paths); i++)
        site_write_text(paths[i], "old");
    site_write_text("other", "new");
    site_write_text("root/..1/mapped", "old");
    site_write_text("root/..2/mapped", "new");
    assert_ok(symlink("..1", "root/..data") || symlink("..data/mapped", "root/mapped"));
    site_write_text("outside", "old");
    site_serve(&client, (oklo_http_files_options){0});
    assert_ok(oklo_http_route(test_server, "PUT", "/put", rewrite, NULL));
    time_t written = time(NULL);
    run_until(time(NULL) >= written + 3);
    test_freeze_clock();

    expect_cached("written");
    overwrite_keeping_the_time("root/written");
    site_expect(&client, "written", 200, "new");

    expect_cached("replaced");
    assert_ok(rename("other", "root/replaced"));
    site_expect(&client, "replaced", 200, "new");

    expect_cached("mapped"); /* As Kubernetes updates a ConfigMap. */
    assert_ok(symlink("..2", "root/..next") || rename("root/..next", "root/..data"));
    site_expect(&client, "mapped", 200, "new");
    site_expect(&client, "..data/mapped", 404, NULL);

    expect_cached("deleted");
    assert_ok(unlink("root/deleted"));
    site_expect(&client, "deleted", 404, NULL);

    expect_cached("linked");
    assert_ok(unlink("root/linked") || symlink("../outside", "root/linked"));
    site_expect(&client, "linked", 404, NULL);

    expect_cached("put");
    peer_send(&client, GET("/files/put") "PUT /put HTTP/1.1\r\nHost: x\r\n\r\n" GET("/files/put"));
    reply_expect(&client, 200, "old");
    reply_expect(&client, 200, "done");
    reply_expect(&client, 200, "new");

    expect_cached("kept");
    site_ask(&client, "GET", "kept", "Range: bytes=1-\r\n");
    reply_expect(&client, 206, "ld");
    size_t made = allocations.made;
    test_advance_clock(OKLO_SECOND);
    site_expect(&client, "kept", 200, "old");
    ck_assert_uint_gt(allocations.made, made);
    peer_close(&client);
}
