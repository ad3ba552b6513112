#include "options.h"

#include <inttypes.h>
#include <oklo/net/slice.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void usage_error(const command_line *line, const char *format, ...) {
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    for (char *byte = reason; *byte; byte++) /* It may quote an argument, and must stay one line. */
        if ((unsigned char)*byte < ' ' || *byte == 0x7f)
            *byte = '?';
    (void)fprintf(stderr, "%s: %s (see --help)\n", line->program, reason);
    exit(2);
}

int next_option(command_line *line) {
    int index = 0;
    opterr = 0;
    int option = getopt_long(line->argc, line->argv, ":h", line->options, &index);
    if (option == 'h')
        exit(fputs(line->help, stdout) < 0 || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
    if (option == ':')
        usage_error(line, "%s needs a value", line->argv[optind - 1]);
    if (option == '?' && optopt && strncmp(line->argv[optind - 1], "--", 2) != 0)
        usage_error(line, "unknown option -%c", optopt);
    if (option == '?')
        usage_error(line, "unknown option %s", line->argv[optind - 1]);
    line->current = line->options[index].name;
    return option;
}

uint64_t option_number(const command_line *line, uint64_t min, uint64_t max) {
    uint64_t number = 0;
    if (oklo_slice_to_number(oklo_slice_of(optarg), &number) || number < min || number > max)
        usage_error(line, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                    line->current, min, max, optarg);
    return number;
}

oklo_time option_seconds(const command_line *line) {
    char *end;
    double seconds = strtod(optarg, &end);
    if (*end || !(seconds >= 1e-9 && seconds <= 1e9))
        usage_error(line, "--%s takes a positive number of seconds, not '%s'", line->current,
                    optarg);
    return (oklo_time)(seconds * (double)OKLO_SECOND + 0.5);
}
