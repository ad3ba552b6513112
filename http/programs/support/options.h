/* Command lines, the same way in every program: getopt_long, --help, and exit status 2 with a
 * one-line reason. */
#ifndef OKLO_HTTP_PROGRAMS_SUPPORT_OPTIONS_H
#define OKLO_HTTP_PROGRAMS_SUPPORT_OPTIONS_H

#include <getopt.h>
#include <oklo/reactor/loop.h>

typedef struct command_line {
    const char *program; /* Its name, for messages. */
    const char *help;
    const struct option *options; /* Long ones only. 'h' is taken to mean --help. */
    int argc;
    char **argv;
    const char *current; /* The name of the option that next_option last returned. */
} command_line;

/* The next option's value, with its argument in optarg, or -1 with the operands from optind on.
 * It exits after --help and on bad usage. */
int next_option(command_line *line);

/* These read optarg, and exit if it is not in range. Seconds are positive and may be fractional. */
uint64_t option_number(const command_line *line, uint64_t min, uint64_t max);
oklo_time option_seconds(const command_line *line);

__attribute__((noreturn, format(printf, 2, 3))) void usage_error(const command_line *line,
                                                                 const char *format, ...);

#endif
