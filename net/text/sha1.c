#include "encoding_private.h"

enum { BLOCK_SIZE = 64, LENGTH_SIZE = 8, STEPS = 80 };

static uint32_t rotate(uint32_t word, unsigned bits) {
    return word << bits | word >> (32 - bits);
}

/* The first sixteen words are the block; the rest are worked out from them. */
static void add_block(uint32_t *state, uint32_t words[STEPS]) {
    static const uint32_t constants[] = {0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xca62c1d6};
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4];
    for (size_t i = 0; i < STEPS; i++) {
        if (i >= 16)
            words[i] = rotate(words[i - 3] ^ words[i - 8] ^ words[i - 14] ^ words[i - 16], 1);
        const uint32_t mixes[] = {(b & c) | (~b & d), b ^ c ^ d, (b & c) | (d & (b | c)),
                                  b ^ c ^ d};
        uint32_t sum = rotate(a, 5) + mixes[i / 20] + e + words[i] + constants[i / 20];
        e = d;
        d = c;
        c = rotate(b, 30);
        b = a;
        a = sum;
    }
    const uint32_t sums[] = {a, b, c, d, e};
    for (size_t i = 0; i < OKLO_SHA1_SIZE / 4; i++)
        state[i] += sums[i];
}

/* What is hashed is the message, a one bit, zeros to fill a block, and the length in bits. */
void oklo_sha1(oklo_slice message, unsigned char digest[OKLO_SHA1_SIZE]) {
    uint32_t state[] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    size_t total = (message.size + LENGTH_SIZE) / BLOCK_SIZE * BLOCK_SIZE + BLOCK_SIZE;
    for (size_t start = 0; start < total; start += BLOCK_SIZE) {
        uint32_t words[STEPS] = {0};
        for (size_t at = start; at < start + BLOCK_SIZE && at <= message.size; at++) {
            uint32_t byte = at < message.size ? (unsigned char)message.data[at] : 0x80;
            words[at % BLOCK_SIZE / 4] |= byte << (24 - at % 4 * 8);
        }
        if (start + BLOCK_SIZE == total) {
            words[14] = (uint32_t)(message.size >> 29);
            words[15] = (uint32_t)(message.size << 3);
        }
        add_block(state, words);
    }
    for (size_t i = 0; i < OKLO_SHA1_SIZE; i++)
        digest[i] = (unsigned char)(state[i / 4] >> (24 - i % 4 * 8));
}
