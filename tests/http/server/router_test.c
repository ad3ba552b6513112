#include "../../support/http/server_fixture.h"

#include <oklo/http/service.h>
#include <stdio.h>

static raw_peer client;

/* Answers with its name, its pattern, and the parameters that the pattern has. */
static void describe(oklo_http_request *request, void *name) {
    static const char *const parameters[] = {"id", "part", "*"};
    char text[200];
    int size = snprintf(text, sizeof text, "%s %s", (const char *)name, request->route);
    for (size_t i = 0; i < COUNT(parameters); i++) {
        char value[16];
        ssize_t length = oklo_http_parameter(request, parameters[i], value, sizeof value);
        if (length != -ENOENT)
            size += snprintf(text + size, sizeof text - (size_t)size, " [%.*s]",
                             length < 0 ? 3 : (int)length, length < 0 ? "bad" : value);
    }
    oklo_http_add_field(request, "X-Route", name);
    oklo_http_respond_text(request, 200, text);
}

static int add(const char *method, const char *pattern) {
    return oklo_http_route(test_server, method, pattern, describe,
                           (void *)(method ? method : "any"));
}

static void start(void) {
    assert_ok(oklo_http_server_create(&test_server, loop, NULL));
    server_connect(&client);
}

static server_reply ask(const char *line) {
    char text[200];
    snprintf(text, sizeof text, HEAD_OF("%s", ""), line);
    peer_send(&client, text);
    return strncmp(line, "HEAD", 4) == 0 ? reply_read_head(&client) : reply_read(&client);
}

static void expect_answer(const char *line, const char *body) {
    server_reply reply = ask(line);
    ck_assert_str_eq(reply.body, body);
}

static void expect_in_head(const char *line, int status, const char *text) {
    server_reply reply = ask(line);
    ck_assert_msg(reply.status == status && reply_has(&reply, text), "%s: %s", line, reply.head);
}

TEST_EACH(the_most_specific_pattern_wins_in_any_order_of_adding, 0, 2) {
    static const char *const patterns[] = {"/",          "/u/me",    "/u/me/mail",
                                           "/u/:id",     "/u/*",     "/u/:id/:part",
                                           "/:id/x/y/z", "/folder/", "/u/me/*"};
    start();
    for (size_t i = 0; i < COUNT(patterns); i++)
        assert_ok(add("GET", patterns[_i ? COUNT(patterns) - 1 - i : i]));
    expect_answer("GET /?u/me", "GET /");
    expect_answer("GET /u/me", "GET /u/me");
    expect_answer("GET /u/you", "GET /u/:id [you]");
    expect_answer("GET /u/me/mail", "GET /u/me/mail");
    expect_answer("GET /u/me/other", "GET /u/me/* [other]");
    expect_answer("GET /u/you/mail", "GET /u/:id/:part [you] [mail]");
    expect_answer("GET /u/x/y/z", "GET /u/* [x/y/z]");
    expect_answer("GET /folder/x/y/z", "GET /:id/x/y/z [folder]");
    expect_answer("GET /u/", "GET /u/* []");
    expect_answer("GET /folder/", "GET /folder/");
    expect_answer("GET http://elsewhere.test/u/me", "GET /u/me");
    expect_answer("GET /u", "Not Found\n");
    expect_answer("GET /folder", "Not Found\n");
    expect_answer("GET /U/me", "Not Found\n");
    peer_close(&client);
}

TEST(segments_are_compared_and_given_as_decoded) {
    start();
    assert_ok(add("GET", "/admin"));
    assert_ok(add("GET", "/a/b"));
    assert_ok(add("GET", "/x%20y"));
    assert_ok(add("GET", "/:id"));
    expect_answer("GET /%61dmi%6E", "GET /admin");
    expect_answer("GET /%78%20y", "GET /x%20y");
    expect_answer("GET /a%2Fb", "GET /:id [a/b]");
    expect_answer("GET /:id", "GET /:id [:id]");
    expect_answer("GET /admin%", "GET /:id [bad]");
    expect_answer("GET /%zz", "GET /:id [bad]");
    expect_answer("GET /longer-than-the-buffer", "GET /:id [bad]");
    peer_close(&client);
}

static void expect_refused(const char *line) {
    server_reply reply = ask(line);
    ck_assert_msg(reply.status == 400 && strstr(reply.body, "dot segment"), "%s: %s", line,
                  reply.body);
}

TEST_EACH(a_dot_segment_is_refused_in_any_spelling_whatever_the_routes, 0, 3) {
    static const char *const lines[] = {"GET /p/../x",     "GET /p/..",
                                        "GET /p/.",        "GET /p/./x",
                                        "GET /p/%2e%2E/x", "GET /p/.%2e?q",
                                        "GET /p/..%2Fx",   "GET /p/x%2f..",
                                        "GET /p/..\\x",    "GET /p/x%5C..%5cy",
                                        "GET /p/..;a=b/x", "GET /p/..%00",
                                        "GET /p/a;b%2F..", "GET http://test/p/../x",
                                        "PUT /p//../x"};
    start();
    assert_ok(add("GET", (const char *[]){"/other", "/p/*", "/p/:id"}[_i]));
    for (size_t i = 0; i < COUNT(lines); i++)
        expect_refused(lines[i]);
    ck_assert_int_eq(ask("GET /p/...").status, _i ? 200 : 404);
    ck_assert_int_eq(ask("GET /p/..a?b=/../").status, _i ? 200 : 404);
    ck_assert_int_eq(ask("GET /p/a..").status, _i ? 200 : 404);
    peer_close(&client);
}

TEST(no_spelling_passes_a_more_specific_route_into_a_wildcard) {
    static const char *const lines[] = {
        "GET //admin/x",  "GET /admin%2Fx",    "GET /%61dmin%2fx", "GET /admin\\x",
        "GET /admin%5Cx", "GET /admin;v=1/x",  "GET /;/admin/x",   "GET /%2Fadmin/x",
        "GET /u//7/key",  "GET //u/a%2Fb/key", "GET /u/7/key%00",  "GET http://test//admin/x"};
    start();
    assert_ok(add("GET", "/*"));
    assert_ok(add("GET", "/admin/*"));
    assert_ok(add("GET", "/u/:id/key"));
    assert_ok(add("GET", "/u/:id/files/*"));
    for (size_t i = 0; i < COUNT(lines); i++)
        expect_refused(lines[i]);
    expect_answer("GET /a//b%2Fc;d", "GET /* [a//b/c;d]");
    expect_answer("GET /admin//x", "GET /admin/* [/x]");
    expect_answer("GET /u/a%2Fb/files/x", "GET /u/:id/files/* [a/b] [x]");
    peer_close(&client);
}

TEST(a_proxied_parameter_cannot_lead_out_of_its_pattern) {
    start();
    assert_ok(oklo_http_route_proxy(test_server, "/u/:id", NULL));
    expect_refused("GET /u/7%2Fkey");
    peer_close(&client);
}

TEST(an_exact_method_beats_get_for_head_which_beats_any) {
    start();
    assert_ok(add(NULL, "/a"));
    assert_ok(add("GET", "/a"));
    assert_ok(add("GET", "/b"));
    assert_ok(add("HEAD", "/b"));
    expect_answer("GET /a", "GET /a");
    expect_answer("get /a", "any /a");
    expect_in_head("HEAD /a", 200, "X-Route: GET\r\n");
    expect_in_head("HEAD /b", 200, "X-Route: HEAD\r\n");
    peer_close(&client);
}

TEST(another_method_gets_405_and_the_methods_of_every_match) {
    start();
    assert_ok(add("GET", "/a/b"));
    assert_ok(add("PUT", "/a/:id"));
    assert_ok(add("GET", "/a/*"));
    expect_answer("PUT /a/b", "PUT /a/:id [b]");
    expect_in_head("POST /a/b", 405, "\r\nAllow: GET, HEAD, PUT\r\n");
    expect_in_head("POST /b", 404, "Not Found");
    peer_close(&client);
}

TEST(a_target_that_is_no_path_matches_only_the_root_star) {
    start();
    assert_ok(add(NULL, "/"));
    expect_in_head("OPTIONS *", 204, "No Content");
    assert_ok(add(NULL, "/*"));
    expect_answer("OPTIONS *", "any /* []");
    expect_in_head("CONNECT example.test:1", 501, "Connection: close");
    peer_close(&client);
}

TEST(malformed_and_repeated_routes_are_refused) {
    static const char *const malformed[] = {
        NULL,   "",          "a",       "/a?b",     "/:",      "/*/a",    "/*/",
        "/**",  "/a*",       "/%z",     "/u/{id}",  "/u/<id>", "/u/[id]", "/a#b",
        "/a\n", "/:id.json", "/:id(x)", "/:id/:id", "/a/../b", "/%2e"};
    static const char *const methods[] = {"",  "G T",     "get", "Get",
                                          "*", "GET|PUT", "ANY", "CONNECT"};
    start();
    for (size_t i = 0; i < COUNT(malformed); i++)
        assert_error(add("GET", malformed[i]), -EINVAL);
    for (size_t i = 0; i < COUNT(methods); i++)
        assert_error(add(methods[i], "/"), -EINVAL);
    assert_ok(add("CONNECT", "/*"));
    assert_ok(add("M-SEARCH", "/%7Bid%7D/:user_id/a:b/.x"));
    assert_error(oklo_http_route(test_server, "GET", "/", NULL, NULL), -EINVAL);
    assert_ok(add("GET", "/a/:id"));
    assert_error(add("GET", "/%61/:other"), -EEXIST);
    peer_close(&client);
}

/* Enough routes for the table to grow. */
static void add_many_routes(void) {
    enum { ROUTES = 20 };
    if (oklo_http_server_create(&test_server, loop, NULL))
        return;
    char text[64];
    for (int i = 0; i < ROUTES; i++) {
        snprintf(text, sizeof text, "/%d/:id", i);
        int error = add("GET", text);
        assert_error(add("GET", text), error == -ENOMEM ? 0 : -EEXIST);
    }
    allocations.fail_at = 0;
    server_connect(&client);
    for (int i = 0; i < ROUTES; i++) {
        char body[64];
        snprintf(text, sizeof text, "GET /%d/x", i);
        snprintf(body, sizeof body, "GET /%d/:id [x]", i);
        expect_answer(text, body);
    }
    peer_close(&client);
}

TEST(a_route_that_fails_for_want_of_memory_can_be_added_again) {
    test_fail_each_allocation(add_many_routes);
}
