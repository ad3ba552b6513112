/* Usage: libwebsockets-broadcast PORT. Sends each message to everyone connected. It keeps only the
 * latest, which is enough for a load that waits until all have it. */
#include "../../support/common.h"

#include <libwebsockets.h>

enum { MAX_MESSAGE = 1024 };

static struct {
    unsigned char bytes[LWS_PRE + MAX_MESSAGE];
    size_t size;
    unsigned number;
} latest;

static int on_event(struct lws *connection, enum lws_callback_reasons reason, void *user,
                    void *data, size_t size) {
    unsigned *last_sent = user;
    if (reason == LWS_CALLBACK_RECEIVE) {
        require(size <= MAX_MESSAGE, "a shorter message");
        memcpy(latest.bytes + LWS_PRE, data, size);
        latest.size = size;
        latest.number++;
        lws_callback_on_writable_all_protocol(lws_get_context(connection),
                                              lws_get_protocol(connection));
    } else if (reason == LWS_CALLBACK_SERVER_WRITEABLE && *last_sent != latest.number) {
        *last_sent = latest.number;
        return lws_write(connection, latest.bytes + LWS_PRE, latest.size, LWS_WRITE_TEXT) < 0;
    }
    return 0;
}

int main(int argc, char **argv) {
    static const struct lws_protocols protocols[] = {
        {.name = "chat", .callback = on_event, .per_session_data_size = sizeof(unsigned)}, {0}};
    require(argc == 2, "PORT");
    lws_set_log_level(LLL_ERR, NULL);
    struct lws_context *context = lws_create_context(&(struct lws_context_creation_info){
        .port = (int)number_from(argv[1]),
        .iface = "127.0.0.1",
        .protocols = protocols,
        .options = LWS_SERVER_OPTION_DISABLE_IPV6 | LWS_SERVER_OPTION_VALIDATE_UTF8});
    require(context, "a server");
    while (lws_service(context, 0) >= 0)
        continue;
    return 1;
}
