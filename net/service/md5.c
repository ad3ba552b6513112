#include "md5_private.h"

enum { BLOCK_SIZE = 64, LENGTH_SIZE = 8, STEPS = 64 };

/* The whole part of 2^32 times the absolute sine of 1, 2, 3... */
static const uint32_t sines[STEPS] = {
    0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
    0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
    0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
    0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
    0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
    0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
    0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
    0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

typedef struct md5_round {
    unsigned first_word, stride; /* The order in which it reads the block. */
    unsigned rotations[4];
} md5_round;

static const md5_round rounds[] = {{0, 1, {7, 12, 17, 22}},
                                   {1, 5, {5, 9, 14, 20}},
                                   {5, 3, {4, 11, 16, 23}},
                                   {0, 7, {6, 10, 15, 21}}};

static uint32_t mix(unsigned round, uint32_t x, uint32_t y, uint32_t z) {
    const uint32_t mixes[] = {(x & y) | (~x & z), (x & z) | (y & ~z), x ^ y ^ z, y ^ (x | ~z)};
    return mixes[round];
}

static uint32_t word_at(const unsigned char *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

static void add_block(uint32_t *state, const unsigned char *block) {
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
#pragma GCC unroll 64 /* The tables then become constants. */
    for (unsigned step = 0; step < STEPS; step++) {
        const md5_round *round = &rounds[step / 16];
        size_t word = (round->first_word + round->stride * step) % 16;
        uint32_t sum = a + mix(step / 16, b, c, d) + word_at(block + 4 * word) + sines[step];
        unsigned rotation = round->rotations[step % 4];
        a = d;
        d = c;
        c = b;
        b += sum << rotation | sum >> (32 - rotation);
    }
    state[0] += a;
    state[1] += b;
    state[2] += c;
    state[3] += d;
}

oklo_md5_digest oklo_md5(oklo_slice message) {
    oklo_md5_digest digest = {{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476}};
    const unsigned char *bytes = (const unsigned char *)message.data;
    size_t left = message.size;
    for (; left >= BLOCK_SIZE; left -= BLOCK_SIZE, bytes += BLOCK_SIZE)
        add_block(digest.words, bytes);

    /* What is left, a one bit, zeros, and the length in bits. */
    unsigned char tail[2 * BLOCK_SIZE] = {0};
    size_t tail_size = left < BLOCK_SIZE - LENGTH_SIZE ? BLOCK_SIZE : 2 * BLOCK_SIZE;
    if (left)
        memcpy(tail, bytes, left);
    tail[left] = 0x80;
    for (size_t i = 0; i < LENGTH_SIZE; i++)
        tail[tail_size - LENGTH_SIZE + i] = (unsigned char)((uint64_t)message.size * 8 >> 8 * i);
    for (size_t offset = 0; offset < tail_size; offset += BLOCK_SIZE)
        add_block(digest.words, tail + offset);
    return digest;
}
