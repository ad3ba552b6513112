#include "../../support/test.h"

#include <oklo/http/wire/wire_private.h>
#include <stdio.h>

static const char *format(time_t moment) {
    static char text[OKLO_HTTP_DATE_SIZE + 1];
    ck_assert_ptr_eq(oklo_http_put_date(text, moment), text + OKLO_HTTP_DATE_SIZE);
    return text;
}

static int64_t parse(const char *text) {
    int64_t moment;
    ck_assert_msg(oklo_http_parse_date(oklo_slice_of(text), &moment), "refused: %s", text);
    return moment;
}

TEST(dates_are_written_as_strftime_does_and_read_back) {
    for (time_t moment = 0; moment < 253402300800; moment += 86399 + moment / 200) {
        char expected[64];
        strftime(expected, sizeof expected, "%a, %d %b %Y %H:%M:%S GMT", gmtime(&moment));
        ck_assert_str_eq(format(moment), expected);
        ck_assert_int_eq(parse(expected), moment);
    }
}

TEST(a_moment_out_of_range_is_written_as_the_epoch) {
    ck_assert_str_eq(format(253402300799), "Fri, 31 Dec 9999 23:59:59 GMT");
    ck_assert_str_eq(format(253402300800), "Thu, 01 Jan 1970 00:00:00 GMT");
    ck_assert_str_eq(format(-1), "Thu, 01 Jan 1970 00:00:00 GMT");
}

TEST(the_obsolete_forms_and_leaps_are_read) {
    ck_assert_int_eq(parse("Sun Nov  6 08:49:37 1994"), 784111777);
    ck_assert_int_eq(parse("Wed Nov 16 08:49:37 1994"), 784111777 + 10 * 86400);
    ck_assert_int_eq(parse("Tuesday, 29-Feb-00 00:00:00 GMT"), 951782400);
    ck_assert_int_eq(parse("Sat, 31 Dec 2016 23:59:60 GMT"), 1483228800);
    ck_assert_int_eq(parse("Wed, 31 Dec 1969 23:59:59 GMT"), -1);
    ck_assert_int_eq(parse("Sat, 01 Jan 0000 00:00:00 GMT"), -62167219200);
}

TEST(a_year_of_two_digits_is_at_most_fifty_years_ahead) {
    time_t now = time(NULL);
    int this_year = gmtime(&now)->tm_year;
    for (int year = this_year - 48; year <= this_year + 50; year++) {
        char text[64];
        snprintf(text, sizeof text, "Monday, 01-Jan-%02d 00:00:00 GMT", year % 100);
        time_t moment = parse(text);
        ck_assert_int_eq(gmtime(&moment)->tm_year, year);
    }
}

TEST(anything_else_is_refused) {
    static const char *const texts[] = {"",
                                        "Sun,",
                                        "784111777",
                                        "06 Nov 1994 08:49:37 GMT",
                                        "Sun, 6 Nov 1994 08:49:37 GMT",
                                        "Sun, 06 nov 1994 08:49:37 GMT",
                                        "Sun, 06 Nov 1994 08:49:37 UTC",
                                        "Sun, 06 Nov 1994 08:49:37 GMT; length=1",
                                        "Sun, 00 Nov 1994 08:49:37 GMT",
                                        "Sun, 31 Nov 1994 08:49:37 GMT",
                                        "Sun, 29 Feb 1900 08:49:37 GMT",
                                        "Sun, 06 Nov 1994 24:00:00 GMT",
                                        "Sun, 06 Nov 1994 08:60:37 GMT",
                                        "Sun, 06 Nov 1994 08:49:61 GMT",
                                        "Sun, 06 Nov 199x 08:49:37 GMT"};
    int64_t moment;
    for (size_t i = 0; i < COUNT(texts); i++)
        ck_assert_msg(!oklo_http_parse_date(oklo_slice_of(texts[i]), &moment), "%s", texts[i]);
    ck_assert(!oklo_http_parse_date((oklo_slice){0}, &moment));
}
