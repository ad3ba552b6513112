#include "../json.h"

#include "../text.h"

static void put(oklo_json *json, const char *data, size_t size) {
    if (!json->error)
        json->error = oklo_buffer_append(json->loop, json->buffer, data, size);
}

static void put_string(oklo_json *json, oklo_slice text) {
    oklo_buffer *buffer = json->buffer;
    size_t room = text.size < SIZE_MAX / OKLO_TEXT_GROWTH ? text.size * OKLO_TEXT_GROWTH : SIZE_MAX;
    put(json, "\"", 1);
    if (!json->error)
        json->error = oklo_buffer_reserve(json->loop, buffer, room);
    if (json->error)
        return;
    char *end = oklo_text_escape(buffer->data + buffer->size, text, OKLO_TEXT_JSON);
    buffer->size = (size_t)(end - buffer->data);
    put(json, "\"", 1);
}

/* Says whether writing may go on. */
static bool require(oklo_json *json, bool is_right) {
    if (!json->error && !is_right)
        json->error = -EINVAL;
    return !json->error;
}

static bool is_in_object(const oklo_json *json) {
    return json->objects[json->depth / 8] >> json->depth % 8 & 1;
}

static void begin_value(oklo_json *json, const char *key) {
    require(json, is_in_object(json) == (key != NULL) && (json->depth || !json->comma_pending));
    if (json->comma_pending)
        put(json, ",", 1);
    json->comma_pending = true;
    if (!key)
        return;
    put_string(json, oklo_slice_of(key));
    put(json, ":", 1);
}

void oklo_json_raw(oklo_json *json, const char *key, oklo_slice value) {
    require(json, value.size != 0);
    begin_value(json, key);
    put(json, value.data, value.size);
}

void oklo_json_open(oklo_json *json, const char *key, char bracket) {
    if (!require(json, (bracket == '{' || bracket == '[') && json->depth < OKLO_JSON_MAX_DEPTH))
        return;
    oklo_json_raw(json, key, oklo_slice_make(&bracket, 1));
    json->comma_pending = false;
    json->depth++;
    if (is_in_object(json) != (bracket == '{'))
        json->objects[json->depth / 8] ^= (uint8_t)(1 << json->depth % 8);
}

void oklo_json_close(oklo_json *json, char bracket) {
    if (!require(json, json->depth && bracket == (is_in_object(json) ? '}' : ']')))
        return;
    put(json, &bracket, 1);
    json->comma_pending = true;
    json->depth--;
}

void oklo_json_string(oklo_json *json, const char *key, oklo_slice text) {
    begin_value(json, key);
    put_string(json, text);
}

void oklo_json_number(oklo_json *json, const char *key, double number) {
    char text[OKLO_TEXT_NUMBER_SIZE];
    size_t size = (size_t)(oklo_text_number(text, number) - text);
    oklo_json_raw(json, key,
                  __builtin_isfinite(number) ? oklo_slice_make(text, size) : oklo_slice_of("null"));
}

void oklo_json_bool(oklo_json *json, const char *key, bool value) {
    oklo_json_raw(json, key, oklo_slice_of(value ? "true" : "false"));
}
