#include "toy_cache.h"

#include <stdio.h>

static const char *answer_to_get(const toy_cache *cache, oklo_slice key) {
    if (strncmp(key.data, "missing", strlen("missing")) == 0)
        return "END\r\n";
    const char *value = test_format("%.*s@%s", OKLO_SLICE_FORMAT(key), cache->address);
    return test_format("VALUE %.*s 0 %zu\r\n%s\r\nEND\r\n", OKLO_SLICE_FORMAT(key), strlen(value),
                       value);
}

static size_t on_data(oklo_stream *stream, const char *data, size_t size, void *context) {
    toy_cache *cache = context;
    bool is_set = data[0] == 's';
    const char *end = memchr(data, '\n', size);
    if (end && is_set)
        end = memchr(end + 1, '\n', size - (size_t)(end + 1 - data));
    if (!end)
        return 0;
    size_t used = (size_t)(end + 1 - data);
    if (is_set)
        (void)snprintf(cache->last_set, sizeof cache->last_set, "%.*s", (int)used, data);
    oklo_slice key = {data + strlen("get "), used - strlen("get \r\n")};
    const char *reply = is_set ? "STORED\r\n" : answer_to_get(cache, key);
    reply = cache->reply ? cache->reply : reply;
    if (cache->commands++ < cache->resets)
        oklo_stream_abort(stream, -ECONNRESET);
    else if (!cache->silent)
        oklo_stream_write_text(stream, reply);
    return used;
}

void toy_cache_open(toy_cache *cache) {
    static const oklo_stream_handler handler = {.on_data = on_data};
    oklo_listener *listener;
    assert_ok(oklo_listener_open(&listener, loop, NULL, &handler, NULL, cache));
    oklo_address_format(oklo_listener_address(listener), cache->address);
}
