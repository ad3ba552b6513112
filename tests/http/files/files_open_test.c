/* Nothing outside the root, and nothing hidden, by any spelling or link. */
#include "../../support/http/site.h"

#include <limits.h>
#include <oklo/http/guard.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static raw_peer client;

static const char *absolute(const char *path) {
    static char full[PATH_MAX];
    ck_assert_ptr_nonnull(realpath(path, full));
    return full;
}

static void start(oklo_http_files_options options) {
    static const char *const secrets[] = {"secret",    "index.html",           "root-too/secret",
                                          "root/.env", "root/.git/index.html", "root/dir/.env"};
    static const char *const links[][2] = {
        {"root/out", "../secret"},
        {"root/up", ".."},
        {"root/sibling", "../root-too"},
        {"root/chain", "out"},
        {"root/loop", "loop"},
        {"root/broken", "absent"},
        {"root/env", ".env"},
        {"root/git", ".git"},
        {"root/dir/index.html", "../out"},
        {"root/in", "dir/file"},
        {"root/folder", "dir"},
        {"root/dir/top", ".."},
        {"root/.link", "dir/file"},
        {"root/around", "../root/in"},
        {"current", "root"},
    };
    site_enter();
    site_write_text("root/dir/file", "public");
    for (size_t i = 0; i < COUNT(secrets); i++)
        site_write_text(secrets[i], "secret");
    for (size_t i = 0; i < COUNT(links); i++)
        assert_ok(symlink(links[i][1], links[i][0]));
    assert_ok(symlink(absolute("secret"), "root/absolute-out"));
    assert_ok(symlink(absolute("root/dir/file"), "root/absolute-in"));
    site_serve(&client, options);
}

/* The router refuses some spellings before the files are asked for them. */
static void expect_no_file(const char *path) {
    site_ask(&client, "GET", path, "");
    int status = reply_read(&client).status;
    ck_assert_msg(status == 400 || status == 404, "%s gave %d", path, status);
}

TEST_EACH(nothing_leads_outside, 0, 2) {
    static const char *const paths[] = {"..",
                                        "../",
                                        "../secret",
                                        "./../secret",
                                        "dir/../../secret",
                                        "%2e%2e/secret",
                                        ".%2E/secret",
                                        "..%2fsecret",
                                        "%2e%2e%2Fsecret",
                                        "%252e%252e/secret",
                                        "..\\secret",
                                        "..%5csecret",
                                        "%c0%ae%c0%ae/secret",
                                        "\xc0\xae\xc0\xae/secret",
                                        "..;/secret",
                                        "....//secret",
                                        "/../secret",
                                        "../root-too/secret",
                                        "out",
                                        "chain",
                                        "absolute-out",
                                        "up",
                                        "up/",
                                        "up/secret",
                                        "sibling/secret",
                                        "dir/",
                                        "folder/top/out",
                                        "dir/top/../secret",
                                        "loop",
                                        "loop/a",
                                        "broken"};
    start((oklo_http_files_options){.serve_hidden = _i});
    for (size_t i = 0; i < COUNT(paths); i++)
        expect_no_file(paths[i]);
    site_expect(&client, absolute("secret"), 404, NULL);
    peer_close(&client);
}

TEST_EACH(links_that_end_inside_are_followed, 0, 3) {
    static const char *const roots[] = {"root", "current", "root/dir/.././"};
    static const char *const paths[] = {"dir/file",    "in",     "folder/file",
                                        "absolute-in", "around", "dir/top/folder/top/in"};
    start((oklo_http_files_options){.root = roots[_i]});
    for (size_t i = 0; i < COUNT(paths); i++)
        site_expect(&client, paths[i], 200, "public");
    site_expect(&client, "folder", 301, NULL);
    site_expect(&client, "dir/top", 301, NULL);
    site_expect(&client, "out", 404, NULL);
    peer_close(&client);
}

TEST_EACH(dot_files_are_hidden_unless_asked_for, 0, 2) {
    static const char *const paths[] = {
        ".env",        "%2eenv",         "dir/.env",          ".git/",         ".link", "git/.a",
        "folder/.env", ".well-known/.a", "dir/.well-known/a", ".well-known2/a"};
    static const char *const more[] = {"root/.git/.a", "root/.well-known/.a",
                                       "root/.well-known/a/b", "root/dir/.well-known/a",
                                       "root/.well-known2/a"};
    start((oklo_http_files_options){.serve_hidden = _i});
    for (size_t i = 0; i < COUNT(more); i++)
        site_write_text(more[i], "more");
    for (size_t i = 0; i < COUNT(paths); i++)
        site_expect(&client, paths[i], _i ? 200 : 404, NULL);
    site_expect(&client, ".well-known/a/b", 200, "more");
    site_expect(&client, "env", 200, "secret");
    site_expect(&client, "git/", 200, "secret");
    site_expect(&client, ".git", _i ? 301 : 404, NULL);
    peer_close(&client);
}

TEST(a_root_may_itself_lie_in_a_hidden_folder) {
    start((oklo_http_files_options){.root = "root/.git"});
    assert_ok(symlink("index.html", "root/.git/link"));
    site_expect(&client, "link", 200, "secret");
    peer_close(&client);
}

static void forbid(oklo_http_request *request, void *context) {
    (void)context;
    oklo_http_respond_text(request, 403, NULL);
}

TEST(no_spelling_gets_round_a_route_that_covers_a_folder) {
    static const char *const paths[] = {"dir%2ffile", "dir%2Ffile",  "./dir/file",
                                        "/dir/file",  "%2fdir/file", "a/../dir/file"};
    start((oklo_http_files_options){.serve_hidden = true});
    assert_ok(oklo_http_route(test_server, NULL, "/files/dir/*", forbid, NULL));
    site_expect(&client, "dir/file", 403, NULL);
    site_expect(&client, "%64ir/file", 403, NULL);
    for (size_t i = 0; i < COUNT(paths); i++)
        expect_no_file(paths[i]);
    peer_close(&client);
}

TEST_EACH(raw_bytes_meet_the_routes_and_guards_of_their_escapes, 0, 4) {
    static const char *const paths[] = {"é/file", "%C3%A9/file", "\xc3%a9/file", "%c3\xa9/file"};
    const char *pattern = _i % 2 ? "/files/é/*" : "/files/%c3%a9/*";
    start((oklo_http_files_options){0});
    site_write_text("root/é/file", "secret");
    assert_ok(_i < 2 ? oklo_http_route(test_server, NULL, pattern, forbid, NULL)
                     : oklo_http_guard(test_server, pattern, forbid, NULL));
    for (size_t i = 0; i < COUNT(paths); i++)
        site_expect(&client, paths[i], 403, NULL);
    peer_close(&client);
}

TEST(a_root_that_is_swapped_takes_effect_at_once) {
    start((oklo_http_files_options){.root = "current"});
    site_expect(&client, "dir/file", 200, "public");
    site_write_text("next/dir/file", "newer");
    assert_ok(symlink("next", "staged"));
    assert_ok(rename("staged", "current"));
    site_expect(&client, "dir/file", 200, "newer");
    peer_close(&client);
}

TEST(paths_round_the_longest_are_not_found) {
    static char path[PATH_MAX + 16];
    start((oklo_http_files_options){0});
    for (size_t size = PATH_MAX - 64; size < sizeof path; size++) {
        memset(path, 'a', size);
        path[size - 1] = size % 2 ? '/' : 'a';
        site_expect(&client, path, 404, NULL);
    }
    peer_close(&client);
}
