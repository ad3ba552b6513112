#include "stamped_body.h"

#include "simulation.h"

#include <stdlib.h>

enum { RECORD_SIZE = 16, MAX_PIECE = 100000 };

static void put_hex(char *out, size_t digits, size_t number) {
    for (; digits--; number >>= 4)
        out[digits] = "0123456789abcdef"[number & 15];
}

stamped_body stamped_body_make(char kind, size_t owner, size_t size) {
    char *data = calloc(size + RECORD_SIZE + 1, 1);
    expect(data, "there is no memory for a body");
    for (size_t index = 0; index * RECORD_SIZE <= size; index++) {
        char *record = data + index * RECORD_SIZE;
        record[0] = kind;
        put_hex(record + 1, 3, owner);
        put_hex(record + 4, 4, index);
        put_hex(record + 8, 8, ((owner << 16) + index + simulation.seed) * 2654435761U);
    }
    return (stamped_body){data, size};
}

void stamped_body_check(stamped_body body, size_t *offset, oklo_slice piece) {
    expect(piece.size <= body.size - *offset &&
               oklo_slice_equals(piece, oklo_slice_make(body.data + *offset, piece.size)),
           "body %.4s of %zu bytes has %zu wrong ones at %zu: %.*s", body.data, body.size,
           piece.size, *offset, piece.size < 32 ? (int)piece.size : 32, piece.data);
    *offset += piece.size;
}

void stamped_body_check_whole(stamped_body body, oklo_slice whole) {
    size_t size = 0;
    stamped_body_check(body, &size, whole);
    expect(size == body.size, "body %.4s has %zu of its %zu bytes", body.data, size, body.size);
}

oklo_slice stamped_body_next(stamped_body body, size_t *offset) {
    size_t left = body.size - *offset;
    size_t size = one_in(2) ? MAX_PIECE : random_size(MAX_PIECE);
    oklo_slice piece = {body.data + *offset, size < left ? size : left};
    *offset += piece.size;
    return piece;
}
