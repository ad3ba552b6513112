#include "frame_private.h"

#include "../../reactor/error.h"

static bool is_in_place(const oklo_websocket_frame *frame, bool in_message) {
    if (frame->opcode == OKLO_OPCODE_TEXT || frame->opcode == OKLO_OPCODE_BINARY)
        return !in_message;
    if (frame->opcode == OKLO_OPCODE_CONTINUATION)
        return in_message;
    return frame->opcode >= OKLO_OPCODE_CLOSE && frame->opcode <= OKLO_OPCODE_PONG &&
           frame->is_final && frame->size <= OKLO_WEBSOCKET_MAX_CONTROL;
}

int oklo_websocket_parse_head(oklo_slice input, oklo_websocket_rules rules,
                              oklo_websocket_frame *frame) {
    const unsigned char *bytes = (const unsigned char *)input.data;
    size_t used = 2;
    if (input.size < used)
        return 0;
    /* The three reserved bits are read as part of the opcode, which they make an unknown one. */
    frame->opcode = bytes[0] & ~OKLO_WEBSOCKET_FINAL;
    frame->is_final = bytes[0] & OKLO_WEBSOCKET_FINAL;
    frame->size = bytes[1] & (OKLO_WEBSOCKET_MASKED - 1U);
    if (!is_in_place(frame, rules.in_message) ||
        (bytes[1] >= OKLO_WEBSOCKET_MASKED) != rules.is_masked)
        return OKLO_EFRAME;
    uint64_t size = frame->size;
    if (size >= OKLO_WEBSOCKET_SIZE_16) {
        bool is_long = size == OKLO_WEBSOCKET_SIZE_64;
        size_t end = used + (is_long ? sizeof(uint64_t) : sizeof(uint16_t));
        if (input.size < end)
            return 0;
        for (size = 0; used < end; used++)
            size = size << 8 | bytes[used];
        /* A size must be in its shortest form. */
        if (size > INT64_MAX || size < (is_long ? UINT16_MAX + 1 : OKLO_WEBSOCKET_SIZE_16))
            return OKLO_EFRAME;
    }
    if (size > rules.room && frame->opcode < OKLO_OPCODE_CLOSE)
        return OKLO_EFRAME_TOO_LARGE;
    frame->size = (size_t)size;
    frame->mask = 0;
    if (!rules.is_masked)
        return (int)used;
    if (input.size < used + OKLO_MASK_SIZE)
        return 0;
    memcpy(&frame->mask, bytes + used, OKLO_MASK_SIZE);
    return (int)used + OKLO_MASK_SIZE;
}
