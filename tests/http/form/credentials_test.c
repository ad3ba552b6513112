#include "../../support/text.h"

#include <oklo/http/form.h>

static const oklo_http_request *request_with(const char *name, const char *first,
                                             const char *second) {
    static oklo_http_field fields[3];
    static oklo_http_head head = {.fields = {fields, 3}};
    static const oklo_http_request request = {.head = &head};
    fields[0] = (oklo_http_field){S("Other"), S("id=other")};
    fields[1] = (oklo_http_field){oklo_slice_of(name), oklo_slice_of(first)};
    fields[2] = (oklo_http_field){oklo_slice_of(name), oklo_slice_of(second)};
    return &request;
}

static const char *const cookies[][3] = {
    {"id=1", "id=2", "1"},
    {"a=1", "b=2; id=3", "3"},
    {"sid=1; idx=2; ID=3; a=id=4; id", "", NULL},
    {";;a=1 ;\t id = x y ;", "", "x y"},
    {"id=\"a=b\"", "", "a=b"},
    {"id=\"", "", "\""},
    {"a=\"; id=1; b=\"", "", "1"},
    {"a=1, id=2", "", NULL},
    {"id=", "", ""},
};

TEST_EACH(a_cookie_is_found_by_its_exact_name, 0, COUNT(cookies)) {
    oklo_slice value =
        oklo_http_cookie(request_with("cookie", cookies[_i][0], cookies[_i][1]), "id");
    ck_assert(!value.data == !cookies[_i][2]);
    if (value.data)
        expect_slice(value, cookies[_i][2]);
}

static const struct {
    const char *value, *user, *password;
    int error;
} logins[] = {
    {"Basic YTpi", "a", "b", 0},
    {"bASIC   YTpiOmM=", "a", "b:c", 0},
    {"Basic Og==", "", "", 0},
    {"Bearer YTpi", "", "", -ENOENT},
    {"BasicYTpi", "", "", -ENOENT},
    {"Basic", "", "", OKLO_EFIELD},
    {"Basic YWJj", "", "", OKLO_EFIELD},
    {"Basic YTp!", "", "", OKLO_EFIELD},
    {"Basic YQBiOmM=", "", "", OKLO_EFIELD}, /* A NUL in the user. */
    {"Basic YTpiCg==", "", "", OKLO_EFIELD}, /* A newline in the password. */
};

TEST_EACH(basic_credentials_are_decoded_or_refused, 0, COUNT(logins)) {
    oklo_http_credentials who = {"stale", "stale"};
    assert_error(
        oklo_http_basic_credentials(request_with("Authorization", logins[_i].value, ""), &who),
        logins[_i].error);
    ck_assert_str_eq(who.user, logins[_i].user);
    ck_assert_str_eq(who.password, logins[_i].password);
    assert_error(oklo_http_basic_credentials(request_with("X", "", ""), &who), -ENOENT);
}

TEST(a_password_that_does_not_fit_is_refused_and_not_cut) {
    oklo_http_credentials who;
    char value[512];
    char *end = stpcpy(value, "Basic YWI6");
    for (int i = 0; i < 85; i++)
        end = stpcpy(end, "eHh4");
    assert_ok(oklo_http_basic_credentials(request_with("Authorization", value, ""), &who));
    ck_assert_uint_eq(strlen(who.password), 255);
    stpcpy(end, "eA==");
    assert_error(oklo_http_basic_credentials(request_with("Authorization", value, ""), &who),
                 OKLO_EFIELD);
}

TEST(only_the_secret_itself_matches) {
    ck_assert(oklo_http_matches_secret(S("abc"), S("abc")));
    const oklo_slice wrong[] = {{0}, BYTES("ab"), BYTES("abcabc"), BYTES("xbc"), BYTES("abx")};
    for (size_t i = 0; i < COUNT(wrong); i++)
        ck_assert(!oklo_http_matches_secret(wrong[i], S("abc")));
    ck_assert(!oklo_http_matches_secret((oklo_slice){0}, S("")));
}
