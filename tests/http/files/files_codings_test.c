/* Siblings, the fallback page and assets. Most tests run on a folder, and then on a table. */
#include "../../support/http/site.h"

#include <oklo/http/guard.h>

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define ASSET(path, text)                                                                          \
    { path, text, sizeof(text) - 1 }
#define ENCODING(list) "Accept-Encoding: " list "\r\n"
#define NAVIGATES "Accept: text/html,application/xhtml+xml,*/*;q=0.8\r\n"

enum { FOLDER, TABLE, SOURCES, LARGE = 100 * 1000 };

static char large[LARGE];
static const oklo_http_asset assets[] = {ASSET("index.html", "page"),
                                         ASSET("index.html.gz", "page.gz"),
                                         ASSET("a.js", "plain"),
                                         ASSET("a.js.gz", "gzip"),
                                         ASSET("a.js.br", "br"),
                                         ASSET("b.css", "alone"),
                                         ASSET("orphan.js.gz", "orphan"),
                                         ASSET("dir/index.html", "inner"),
                                         ASSET(".secret", "secret"),
                                         ASSET("empty", ""),
                                         ASSET("dir/main.html", "main"),
                                         ASSET("%41/main.html", "odd"),
                                         ASSET("shut/main.html", "shut"),
                                         ASSET("shut/main.html.gz", "shut.gz"),
                                         {"large", large, LARGE},
                                         ASSET("large.br", "small"),
                                         {0}};

static raw_peer client;

static oklo_http_files_options make_site(int source) {
    oklo_http_files_options options = {.fallback = "index.html", .cache_control = "immutable"};
    memcpy(large, pattern_bytes(LARGE), LARGE);
    if (source == TABLE) {
        options.assets = assets;
        return options;
    }
    site_enter();
    for (const oklo_http_asset *asset = assets; asset->path; asset++) {
        char path[64];
        snprintf(path, sizeof path, "root/%s", asset->path);
        site_write(path, asset->data, asset->size);
    }
    options.root = "root";
    return options;
}

static void start(oklo_http_files_options options) {
    server_start(&client, NULL);
    assert_ok(oklo_http_route_files(test_server, "/files/*", &options));
}

static server_reply expect(const char *path, const char *fields, int status, const char *body) {
    site_ask(&client, "GET", path, fields);
    server_reply reply = reply_read(&client);
    ck_assert_msg(reply.status == status && (!body || strcmp(reply.body, body) == 0),
                  "%s with %s gave %d %s", path, fields, reply.status, reply.body);
    return reply;
}

static void forbid(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond_text(request, 403, NULL);
}

static void require_key(oklo_http_request *request, void *context) {
    if (oklo_http_fields_get(request->head->fields, "Key").data)
        oklo_http_pass(request);
    else
        forbid(request, context);
}

/* ---- Siblings ---- */

TEST_EACH(the_client_gets_the_coding_that_it_likes_best, 0, SOURCES) {
    static const char *const cases[][2] = {{"", "plain"},
                                           {ENCODING(""), "plain"},
                                           {ENCODING("gzip"), "gzip"},
                                           {ENCODING("gzip, deflate, br, zstd"), "br"},
                                           {ENCODING("GZIP ; Q=0.5, br;q=0.499"), "gzip"},
                                           {ENCODING("gzip;q=0, br;q=0.000"), "plain"},
                                           {ENCODING("gzip;q=0.001"), "gzip"},
                                           {ENCODING("gzip;q=0.5, identity"), "plain"},
                                           {ENCODING("*"), "br"},
                                           {ENCODING("br;q=0, *"), "gzip"},
                                           {ENCODING("*;q=0, gzip;q=1.0"), "gzip"},
                                           {ENCODING("*;q=0, identity"), "plain"},
                                           {ENCODING("gzipped, brotli,,;"), "plain"},
                                           {ENCODING("gzip;q=, br;q=x"), "plain"},
                                           {ENCODING("zstd") ENCODING("gzip"), "gzip"}};
    start(make_site(_i));
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *body = cases[i][1];
        server_reply reply = expect("a.js", cases[i][0], 200, body);
        ck_assert_str_eq(site_field(&reply, "Content-Encoding"), *body == 'p' ? "" : body);
        ck_assert_str_eq(site_field(&reply, "Content-Type"), "text/javascript; charset=utf-8");
        ck_assert_str_eq(site_field(&reply, "Vary"), "Accept-Encoding");
    }
    expect("a.js", ENCODING("identity;q=0"), 406, NULL);
    expect("b.css", ENCODING("*;q=0, gzip"), 406, NULL);
    expect("orphan.js", ENCODING("gzip"), 404, NULL);
    expect("large", ENCODING("br"), 200, "small");
    expect("", ENCODING("gzip, br"), 200, "page.gz");
    server_reply reply = expect("b.css", ENCODING("gzip, br"), 200, "alone");
    ck_assert(!reply_has(&reply, "Vary"));
    reply = expect("a.js.gz", ENCODING("gzip"), 200, "gzip");
    ck_assert(!reply_has(&reply, "Content-Encoding"));
    ck_assert_str_eq(site_field(&reply, "Content-Type"), "application/gzip");
    peer_close(&client);
}

TEST_EACH(each_coding_has_its_own_tag_and_ranges, 0, SOURCES) {
    char fields[256];
    start(make_site(_i));
    server_reply reply = expect("a.js", ENCODING("gzip"), 200, "gzip");
    snprintf(fields, sizeof fields, ENCODING("gzip") "If-None-Match: %s\r\n",
             site_field(&reply, "ETag"));
    expect("a.js", strchr(fields, '\n') + 1, 200, "plain");
    reply = expect("a.js", fields, 304, "");
    ck_assert_str_eq(site_field(&reply, "Vary"), "Accept-Encoding");
    reply = expect("a.js", ENCODING("gzip") "Range: bytes=1-\r\n", 206, "zip");
    ck_assert_str_eq(site_field(&reply, "Content-Range"), "bytes 1-3/4");
    ck_assert_str_eq(site_field(&reply, "Content-Encoding"), "gzip");
    reply = expect("a.js", ENCODING("gzip") "Range: bytes=4-\r\n", 416, "");
    ck_assert(!reply_has(&reply, "Content-Encoding"));
    peer_close(&client);
}

static void set_time(const char *path, time_t seconds, long fraction) {
    struct timespec moment = {seconds, fraction};
    assert_ok(utimensat(AT_FDCWD, path, (struct timespec[2]){moment, moment}, 0));
}

TEST(a_sibling_that_is_old_or_cannot_be_served_is_passed_over) {
    start(make_site(FOLDER));
    set_time("root/a.js", 1000, 5000);
    set_time("root/a.js.br", 1000, 0);
    expect("a.js", ENCODING("br, gzip"), 200, "br");
    set_time("root/a.js.br", 1000, 4000);
    expect("a.js", ENCODING("br, gzip"), 200, "gzip");
    set_time("root/a.js.gz", 999, 0);
    expect("a.js", ENCODING("br, gzip"), 200, "plain");
    site_write_text("outside", "outside");
    assert_ok(symlink("../outside", "root/b.css.br") || mkdir("root/b.css.gz", 0700));
    expect("b.css", ENCODING("br, gzip"), 200, "alone");
    peer_close(&client);
}

TEST_EACH(siblings_can_be_ignored, 0, SOURCES) {
    oklo_http_files_options options = make_site(_i);
    options.ignore_siblings = true;
    start(options);
    expect("a.js", ENCODING("br, gzip"), 200, "plain");
    peer_close(&client);
}

/* ---- The fallback ---- */

TEST_EACH(the_fallback_stands_only_for_a_page, 0, SOURCES) {
    static const char *const pages[] = {"settings", "a/b/", "users/jane.doe",
                                        "apiary",   "",     "index.html"};
    static const char *const others[] = {"x.js",        "a/b.PNG", "api",         "api/",
                                         "api/other/x", ".secret", ".git/config", ".well-known/a"};
    start(make_site(_i));
    assert_ok(oklo_http_route(test_server, "PUT", "/files/api/:name", forbid, NULL));
    assert_ok(oklo_http_route(test_server, "POST", "/files/settings", forbid, NULL));
    for (size_t i = 0; i < COUNT(pages); i++) {
        server_reply reply = expect(pages[i], NAVIGATES, 200, "page");
        ck_assert_str_eq(site_field(&reply, "Content-Type"), "text/html; charset=utf-8");
        ck_assert(reply_has(&reply, "Cache-Control: no-cache") && !reply_has(&reply, "immutable"));
    }
    for (size_t i = 0; i < COUNT(others); i++)
        expect(others[i], NAVIGATES, 404, NULL);
    expect("page", "", 404, NULL);
    expect("page", "Accept: image/png,*/*;q=0.5\r\n", 404, NULL);
    server_reply reply = expect("page", "Accept: text/html;level=1;q=0\r\n", 404, NULL);
    ck_assert_str_eq(site_field(&reply, "Vary"), "Accept");
    reply = expect("page", NAVIGATES ENCODING("gzip"), 200, "page.gz");
    ck_assert(reply_has(&reply, "Vary: Accept\r\n") && reply_has(&reply, "Vary: Accept-Encoding"));
    expect("dir", NAVIGATES, 301, NULL);
    reply = expect("dir/", NAVIGATES, 200, "inner");
    ck_assert_str_eq(site_field(&reply, "Cache-Control"), "immutable");
    peer_close(&client);
}

/* ---- Routes and guards ---- */

TEST_EACH(no_sibling_or_fallback_gets_round_a_route, 0, SOURCES) {
    start(make_site(_i));
    assert_ok(oklo_http_route(test_server, "GET", "/files/a.js.br", forbid, NULL));
    assert_ok(oklo_http_route(test_server, "GET", "/files/index.html", forbid, NULL));
    expect("a.js", ENCODING("br, gzip"), 200, "gzip");
    expect("page", NAVIGATES ENCODING("gzip"), 404, NULL);
    expect("", NAVIGATES ENCODING("gzip"), 404, NULL);
    peer_close(&client);
}

/* Each file is first fetched through its guard, which leaves an asset in the cache. */
TEST_EACH(no_sibling_index_or_fallback_gets_round_a_guard, 0, SOURCES) {
    static const char *const cases[][3] = {{"/files/a.js.br", "a.js", "br"},
                                           {"/files/b.css", "some/page", "alone"},
                                           {"/files/dir/main.html", "dir/", "main"},
                                           {"/files/%2541/main.html", "%2541/", "odd"},
                                           {"/files/shut/", "shut/main.html", "shut"},
                                           {"/files/shut/", "shut/main.html.gz", "shut.gz"}};
    oklo_http_files_options options = make_site(_i);
    options.index = "main.html";
    options.fallback = "b.css";
    start(options);
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_ok(oklo_http_guard(test_server, cases[i][0], require_key, NULL));
        expect(cases[i][1], NAVIGATES ENCODING("br") "Key: 1\r\n", 200, cases[i][2]);
        expect(cases[i][1], NAVIGATES ENCODING("br"), 403, NULL);
    }
    expect("large", ENCODING("br"), 200, "small");
    peer_close(&client);
}

TEST_EACH(a_parameter_leaves_the_home_page_alone_in_a_route_but_not_in_a_guard, 0, SOURCES) {
    start(make_site(_i));
    assert_ok(oklo_http_route(test_server, "GET", "/files/:user", forbid, NULL));
    expect("", ENCODING("gzip"), 200, "page.gz");
    expect("a/b", NAVIGATES, 200, "page");
    assert_ok(oklo_http_guard(test_server, "/files/:name", forbid, NULL));
    expect("a/b", NAVIGATES, 403, NULL);
    peer_close(&client);
}

/* ---- Assets ---- */

TEST(an_asset_is_known_by_its_content_and_has_no_date) {
    static const oklo_http_asset other[] = {ASSET("same", "alone"), ASSET("b.css", "alonE"), {0}};
    char text[256];
    start(make_site(TABLE));
    assert_ok(oklo_http_route_files(test_server, "/files/2/*",
                                    &(oklo_http_files_options){.assets = other}));
    server_reply reply =
        expect("b.css", "If-Modified-Since: Wed, 01 Jan 2020 00:00:00 GMT\r\n", 200, "alone");
    ck_assert(!reply_has(&reply, "Last-Modified"));
    snprintf(text, sizeof text, "If-None-Match: %s\r\n", site_field(&reply, "ETag"));
    expect("2/same", text, 304, "");
    expect("2/b.css", text, 200, "alonE");
    expect("b.css", "Range: bytes=1-\r\nIf-Range: Thu, 01 Jan 1970 00:00:00 GMT\r\n", 200, "alone");
    expect("empty", "", 200, "");
    expect("di", "", 404, NULL);
    expect("B.css", "", 404, NULL);
    site_ask(&client, "GET", "large", "Range: bytes=7-\r\n");
    ck_assert_int_eq(reply_read_head(&client).status, 206);
    peer_await(&client, LARGE - 7);
    ck_assert(memcmp(client.data, large + 7, LARGE - 7) == 0);
    peer_close(&client);
}

static oklo_http_files_options site;

static void serve_each_kind(void) {
    if (server_try_start(NULL) || oklo_http_route_files(test_server, "/files/*", &site))
        return;
    server_connect(&client);
    peer_send(&client, HEAD_OF("GET /files/page", NAVIGATES ENCODING("gzip")) GET("/files/large"));
    peer_shutdown(&client);
    peer_await_end(&client);
    if (!allocations.failed) {
        reply_expect(&client, 200, "page.gz");
        ck_assert_uint_eq(reply_read(&client).body_size, LARGE);
    }
    peer_close(&client);
}

TEST_EACH(any_allocation_may_fail, 0, SOURCES) {
    site = make_site(_i);
    test_fail_each_allocation(serve_each_kind);
}
