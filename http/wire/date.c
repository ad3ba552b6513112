#include "wire_private.h"

#include "../../reactor/support/compiler_private.h"

static const char month_names[12][4] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                        "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

static OKLO_NOINLINE char *put_two_digits(char *out, const char *before, int number) {
    out = oklo_put_text(out, before);
    *out++ = (char)('0' + number / 10 % 10);
    *out++ = (char)('0' + number % 10);
    return out;
}

/* Not strftime, whose names follow the host's locale. */
char *oklo_http_put_date(char *out, time_t moment) {
    static const char day_names[7][4] = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
    struct tm date = {.tm_mday = 1, .tm_year = 70, .tm_wday = 4};
    if (moment > 0 && (int64_t)moment < 253402300800) /* The year must have four digits. */
        gmtime_r(&moment, &date);
    out = put_two_digits(oklo_put(out, day_names[date.tm_wday], 3), ", ", date.tm_mday);
    out = oklo_put(oklo_put_text(out, " "), month_names[date.tm_mon], 3);
    out = put_two_digits(put_two_digits(out, " ", date.tm_year / 100 + 19), "", date.tm_year);
    out = put_two_digits(put_two_digits(out, " ", date.tm_hour), ":", date.tm_min);
    return oklo_put_text(put_two_digits(out, ":", date.tm_sec), " GMT");
}

/* In a layout, 'd', 'y', 'h', 'm' and 's' stand for a digit of that part, 'b' for a letter of the
 * month, and 'e' for a digit of the day or a space. */
static bool parse_layout(oklo_slice text, const char *layout, struct tm *date) {
    static const char parts[] = "deyhms";
    int *values[] = {&date->tm_mday, &date->tm_mday, &date->tm_year,
                     &date->tm_hour, &date->tm_min,  &date->tm_sec};
    *date = (struct tm){0};
    if (text.size != strlen(layout))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        const char *part = strchr(parts, layout[i]);
        if (part && oklo_is_digit(text.data[i]))
            *values[part - parts] = *values[part - parts] * 10 + text.data[i] - '0';
        else if (part ? layout[i] != 'e' || text.data[i] != ' '
                      : layout[i] != 'b' && text.data[i] != layout[i])
            return false;
    }
    const char *month = text.data + (strchr(layout, 'b') - layout);
    while (date->tm_mon < 12 && memcmp(month, month_names[date->tm_mon], 3) != 0)
        date->tm_mon++;
    return date->tm_mon < 12 && date->tm_hour < 24 && date->tm_min < 60 && date->tm_sec <= 60;
}

/* The latest year with those last digits that is at most fifty years ahead, as struct tm counts. */
static int complete_year(int two_digits) {
    time_t now = time(NULL);
    struct tm today = {0};
    gmtime_r(&now, &today);
    int latest = today.tm_year + 50;
    return latest - (latest - two_digits) % 100;
}

/* The days from 1970 to the first of a month, which may be the thirteenth. Not timegm, which stops
 * at 2038 where time_t has 32 bits. Years start in March, so that a leap day comes last, and are
 * moved on by one cycle of 400, so that none is negative. */
static int64_t days_before(int year, int month) {
    year += 400 - (month < 2);
    int leap_days = year / 4 - year / 100 + year / 400;
    return year * 365 + leap_days + (153 * ((month + 10) % 12) + 2) / 5 - 865565;
}

bool oklo_http_parse_date(oklo_slice text, int64_t *moment) {
    struct tm date;
    if (!oklo_slice_cut(&text, ' ').size) /* The day's name tells nothing. */
        return false;
    if (parse_layout(text, "dd bbb yyyy hh:mm:ss GMT", &date) ||
        parse_layout(text, "dd-bbb-yyyy hh:mm:ss GMT", &date) ||
        parse_layout(text, "bbb ed hh:mm:ss yyyy", &date))
        date.tm_year -= 1900;
    else if (parse_layout(text, "dd-bbb-yy hh:mm:ss GMT", &date))
        date.tm_year = complete_year(date.tm_year);
    else
        return false;
    int64_t day = days_before(date.tm_year + 1900, date.tm_mon) + date.tm_mday - 1;
    *moment = ((day * 24 + date.tm_hour) * 60 + date.tm_min) * 60 + date.tm_sec;
    return date.tm_mday && day < days_before(date.tm_year + 1900, date.tm_mon + 1);
}
