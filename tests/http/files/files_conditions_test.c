/* Validators and ranges (RFC 9110 13 and 14). */
#include "../../support/http/site.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ALL "0123456789"
#define BEFORE "Sun, 06 Nov 1994 08:49:36 GMT"
#define THEN "Sun, 06 Nov 1994 08:49:37 GMT"
#define AFTER "Sun, 06 Nov 1994 08:49:38 GMT"
#define VAST "99999999999999999999999"

enum { MODIFIED = 784111777 };

static raw_peer client;
static char tag[64];

/* Rewrites the file, and notes its new tag. */
static server_reply rewrite(const char *text, time_t seconds, long nanoseconds) {
    site_write_text("root/file", text);
    struct timespec times[] = {{seconds, nanoseconds}, {seconds, nanoseconds}};
    assert_ok(utimensat(AT_FDCWD, "root/file", times, 0));
    server_reply reply = site_expect(&client, "file", 200, text);
    snprintf(tag, sizeof tag, "%s", site_field(&reply, "ETag"));
    return reply;
}

static server_reply start(void) {
    site_enter();
    site_serve(&client, (oklo_http_files_options){.cache_control = "no-cache"});
    return rewrite(ALL, MODIFIED, 5);
}

/* '@' in the fields stands for the file's tag. */
static server_reply expect(const char *fields, int status, const char *body) {
    char text[512];
    char *end = text;
    for (; *fields; fields++)
        end = stpcpy(end, *fields == '@' ? tag : (char[]){*fields, '\0'});
    stpcpy(end, "\r\n");
    site_ask(&client, "GET", "file", text);
    server_reply reply = reply_read(&client);
    ck_assert_msg(reply.status == status, "%d, not %d, for %s", reply.status, status, text);
    ck_assert_str_eq(reply.body, body);
    return reply;
}

TEST(ranges) {
    static const struct {
        const char *range;
        int status;
        const char *body, *content_range;
    } cases[] = {
        {"bytes=0-0", 206, "0", "bytes 0-0/10"},    {"BYTES=2-04", 206, "234", "bytes 2-4/10"},
        {"bytes=0-", 206, ALL, "bytes 0-9/10"},     {"bytes=9-", 206, "9", "bytes 9-9/10"},
        {"bytes=8-10", 206, "89", "bytes 8-9/10"},  {"bytes=8-" VAST, 206, "89", "bytes 8-9/10"},
        {"bytes=-3", 206, "789", "bytes 7-9/10"},   {"bytes=-11", 206, ALL, "bytes 0-9/10"},
        {"bytes=-" VAST, 206, ALL, "bytes 0-9/10"}, {"bytes=10-", 416, "", "bytes */10"},
        {"bytes=" VAST "-", 416, "", "bytes */10"}, {"bytes=-0", 416, "", "bytes */10"},
    };
    static const char *const ignored[] = {"",
                                          "bytes",
                                          "bytes=",
                                          "bytes=-",
                                          "bytes=3",
                                          "bytes=3-2",
                                          "bytes=a-",
                                          "bytes=1-a",
                                          "bytes=--1",
                                          "bytes=+1-2",
                                          "bytes=0-1,3-4",
                                          ("bytes=" VAST "-1"),
                                          "lines=0-1",
                                          "bytes=0-1\r\nRange: bytes=3-4"};
    start();
    char field[128];
    for (size_t i = 0; i < COUNT(cases); i++) {
        snprintf(field, sizeof field, "Range: %s", cases[i].range);
        server_reply reply = expect(field, cases[i].status, cases[i].body);
        ck_assert_str_eq(site_field(&reply, "Content-Range"), cases[i].content_range);
    }
    for (size_t i = 0; i < COUNT(ignored); i++) {
        snprintf(field, sizeof field, "Range: %s", ignored[i]);
        expect(field, 200, ALL);
    }
    rewrite("", MODIFIED, 0);
    expect("Range: bytes=0-", 416, "");
    expect("Range: bytes=-1", 200, "");
    peer_close(&client);
}

TEST(conditions) {
    static const struct {
        const char *fields;
        int status;
    } cases[] = {
        {"If-None-Match: @", 304},
        {"If-None-Match: W/@", 304},
        {"If-None-Match: *", 304},
        {"If-None-Match: \"a,b\", @ ,\"c\"", 304},
        {"If-None-Match: \"a\"\r\nif-none-match: @", 304},
        {"If-None-Match: \"a\"", 200},
        {"If-None-Match: \"a,*,b\"", 200},
        {"If-Match: \"a\", @", 200},
        {"If-Match: *", 200},
        {"If-Match: W/@", 412},
        {"If-Match: \"a,*,b\"", 412},
        {"If-Modified-Since: " BEFORE, 200},
        {"If-Modified-Since: " THEN, 304},
        {"If-Modified-Since: " AFTER, 304},
        {"If-Modified-Since: Sun Nov  6 08:49:37 1994", 304},
        {"If-Modified-Since: soon", 200},
        {"If-Modified-Since: " THEN ", " THEN, 200},
        {"If-Modified-Since: " THEN "\r\nIf-Modified-Since: " BEFORE, 200},
        {"If-Unmodified-Since: " BEFORE, 412},
        {"If-Unmodified-Since: " THEN, 200},
        {"If-Unmodified-Since: soon", 200},
        /* Which comes first. */
        {"If-None-Match: \"a\"\r\nIf-Modified-Since: " THEN, 200},
        {"If-None-Match: @\r\nIf-Modified-Since: " BEFORE, 304},
        {"If-Match: @\r\nIf-Unmodified-Since: " BEFORE, 200},
        {"If-Match: \"a\"\r\nIf-None-Match: @", 412},
        {"If-None-Match: @\r\nRange: bytes=99-", 304},
        /* A range is sent only of the very version that the client has. */
        {"Range: bytes=0-0\r\nIf-Range: @", 206},
        {"Range: bytes=0-0\r\nIf-Range: " THEN, 200},
        {"Range: bytes=0-0\r\nIf-Range: W/@", 200},
        {"Range: bytes=0-0\r\nIf-Range: " AFTER, 200},
        {"Range: bytes=0-0\r\nIf-Range:", 200},
        {"Range: bytes=0-0\r\nIf-Range: @\r\nIf-Range: \"a\"", 200},
        {"Range: bytes=99-\r\nIf-Range: \"a\"", 200},
        {"If-Range: @", 200},
    };
    start();
    for (size_t i = 0; i < COUNT(cases); i++) {
        int status = cases[i].status;
        const char *part = status == 206 ? "0" : "";
        server_reply reply = expect(cases[i].fields, status, status == 200 ? ALL : part);
        ck_assert_str_eq(site_field(&reply, "ETag"), tag);
        ck_assert_str_eq(site_field(&reply, "Cache-Control"), status < 400 ? "no-cache" : "");
    }
    peer_close(&client);
}

TEST(the_tag_changes_with_the_size_or_a_nanosecond) {
    server_reply reply = start();
    ck_assert_str_eq(site_field(&reply, "Last-Modified"), THEN);
    ck_assert_str_eq(site_field(&reply, "Accept-Ranges"), "bytes");
    ck_assert(tag[0] == '"' && tag[strlen(tag) - 1] == '"');
    rewrite("9876543210", MODIFIED, 6);
    ck_assert_str_ne(site_field(&reply, "ETag"), tag);
    rewrite("short", MODIFIED, 5);
    ck_assert_str_ne(site_field(&reply, "ETag"), tag);
    peer_close(&client);
}

TEST(a_date_that_cannot_be_true_is_neither_sent_nor_trusted) {
    static const time_t dates[] = {-1, 0, 1, 315532801, 499162500, 7258118400};
    start();
    for (size_t i = 0; i < COUNT(dates); i++) {
        server_reply reply = rewrite(ALL, dates[i], 0);
        ck_assert(!reply_has(&reply, "Last-Modified"));
        expect("If-Modified-Since: Wed, 01 Jan 2200 00:00:00 GMT", 200, ALL);
        expect("Range: bytes=0-0\r\nIf-Range: Wed, 01 Jan 2200 00:00:00 GMT", 200, ALL);
        expect("If-None-Match: @", 304, "");
    }
    peer_close(&client);
}

TEST(the_tag_changes_for_a_replacement_with_the_same_size_and_time) {
    site_enter();
    static const char *const paths[] = {"root/page", "next"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        site_write_text(paths[i], i ? "new" : "old");
        assert_ok(utimensat(AT_FDCWD, paths[i], (struct timespec[2]){{1, 0}, {1, 0}}, 0));
    }
    site_serve(&client, (oklo_http_files_options){0});
    server_reply reply = site_expect(&client, "page", 200, "old");
    snprintf(tag, sizeof tag, "%s", site_field(&reply, "ETag"));
    assert_ok(rename("next", "root/page"));
    reply = site_expect(&client, "page", 200, "new");
    ck_assert_str_ne(site_field(&reply, "ETag"), tag);
    peer_close(&client);
}

TEST(a_date_that_was_given_out_does_not_hide_a_second_change_in_its_second) {
    start();
    server_reply reply;
    time_t second;
    do {
        second = time(NULL);
        reply = rewrite(ALL, second, 1);
    } while (time(NULL) != second);
    char date[64];
    char fields[128];
    snprintf(date, sizeof date, "%s", site_field(&reply, "Last-Modified"));
    rewrite("9876543210", second, 2);
    snprintf(fields, sizeof fields, "If-Modified-Since: %s", date);
    expect(fields, 200, "9876543210");
    snprintf(fields, sizeof fields, "Range: bytes=5-\r\nIf-Unmodified-Since: %s", date);
    expect(fields, 412, "");
    peer_close(&client);
}

TEST(dates_past_2038_work) {
    start();
    expect("If-Modified-Since: Sun, 01 Jan 2040 00:00:00 GMT", 304, "");
    expect("If-Unmodified-Since: Sun, 01 Jan 2040 00:00:00 GMT", 200, ALL);
    rewrite(ALL, 2208988800, 0); /* A file from 2040 is served. */
    peer_close(&client);
}

/* Only the first write through a mapping moves the file's times. */
TEST(the_tag_of_a_small_file_changes_with_its_content_alone) {
    start();
    int fd = open("root/file", O_RDWR);
    char *bytes = mmap(NULL, 10, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    ck_assert(bytes != MAP_FAILED);
    bytes[9] = 'a';
    server_reply reply = site_expect(&client, "file", 200, "012345678a");
    snprintf(tag, sizeof tag, "%s", site_field(&reply, "ETag"));
    bytes[9] = 'b';
    test_advance_clock(OKLO_SECOND);
    expect("Range: bytes=5-\r\nIf-Range: @", 200, "012345678b");
    assert_ok(munmap(bytes, 10) || close(fd));
    peer_close(&client);
}
