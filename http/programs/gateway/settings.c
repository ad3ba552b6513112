#include "settings.h"

static const char help[] =
    "Usage: gateway --backend HOST:PORT [--backend HOST:PORT]... [OPTION]...\n"
    "Forwards each request to a healthy, quick backend, and retries when that is safe.\n"
    "SIGTERM or SIGINT finishes what is in flight, for up to 30 s; a second one stops at once.\n"
    "\n"
    "  --backend HOST:PORT  or unix:PATH\n"
    "  --port P             default 8080; 0 picks a free one\n"
    "  --host ADDR          an IP address or unix:PATH; default 127.0.0.1\n"
    "  --timeout S          for a reply to begin, with the upload and any retries;\n"
    "                       default: only a backend that is silent for 60 s fails\n" OBSERVING_HELP
    "  --help\n";

static void read_backend(const command_line *line, settings *chosen) {
    char host[OKLO_HOST_SIZE];
    uint16_t port;
    if (oklo_address_split(optarg, host, &port))
        usage_error(line, "--backend takes HOST:PORT, not '%s'", optarg);
    if (chosen->backend_count == MAX_BACKENDS)
        usage_error(line, "there can be at most %d backends", MAX_BACKENDS);
    chosen->backends[chosen->backend_count++] = optarg;
}

settings read_settings(int argc, char **argv) {
    static const struct option options[] = {
        {"backend", required_argument, NULL, 'b'},
        {"port", required_argument, NULL, 'p'},
        {"host", required_argument, NULL, 'H'},
        {"timeout", required_argument, NULL, 't'},
        {"admin-port", required_argument, NULL, 'a'},
        {"zipkin", required_argument, NULL, 'z'},
        {"sample", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    command_line line = {
        .program = "gateway", .help = help, .options = options, .argc = argc, .argv = argv};
    settings chosen = {.server.listen.port = 8080, .timeout = OKLO_NEVER};
    for (int option; (option = next_option(&line)) != -1;) {
        if (option == 'a' || option == 'z' || option == 's')
            read_observing_option(&line, option, &chosen.observing);
        else if (option == 'b')
            read_backend(&line, &chosen);
        else if (option == 'p')
            chosen.server.listen.port = (uint16_t)option_number(&line, 0, UINT16_MAX);
        else if (option == 'H')
            chosen.server.listen.host = optarg;
        else
            chosen.timeout = chosen.client.response_timeout = option_seconds(&line);
    }
    if (optind < argc)
        usage_error(&line, "unexpected argument '%s'", argv[optind]);
    if (!chosen.backend_count)
        usage_error(&line, "give at least one --backend");
    check_observing(&line, &chosen.observing);
    return chosen;
}
