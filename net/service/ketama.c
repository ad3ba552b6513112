/* Each shard puts points on a ring of 32-bit numbers, four from each MD5 digest of "NAME-i". A key
 * belongs to the first point at or after its own hash. */
#include "ketama.h"

#include "md5_private.h"

#include <stdio.h>
#include <stdlib.h>

enum { DIGESTS_PER_SHARD = 40 };

typedef struct ring_point {
    uint32_t position;
    const oklo_shard *shard;
} ring_point;

typedef struct hash_ring {
    size_t count;
    ring_point points[];
} hash_ring;

/* Names break a tie, so that the order of adding makes no difference. */
static int compare_points(const void *first, const void *second) {
    const ring_point *a = first, *b = second;
    if (a->position == b->position)
        return strcmp(a->shard->name, b->shard->name);
    return a->position < b->position ? -1 : 1;
}

/* Other clients round each step to float, which at some sizes, 25 the first, gives 39 for 40.
 * Without `volatile`, 32-bit x86 may keep more digits. */
static unsigned digest_count(unsigned weight, uint64_t total_weight, size_t shard_count) {
    volatile float part = (float)weight, whole = (float)total_weight;
    volatile float share = part / whole;
    volatile float for_one_shard = share * (float)DIGESTS_PER_SHARD;
    volatile float digests = for_one_shard * (float)shard_count;
    return (unsigned)digests;
}

static void add_points(hash_ring *ring, const oklo_shard *shard, unsigned digests) {
    static const char usual_port[] = ":11211"; /* It is left out of a default name. */
    oklo_slice name = oklo_slice_of(shard->name);
    const char *colon = strrchr(shard->name, ':');
    if (shard->has_default_name && colon && strcmp(colon, usual_port) == 0)
        name.size -= strlen(usual_port);
    for (unsigned i = 0; i < digests; i++) {
        char text[OKLO_SHARD_NAME_MAX + sizeof "-4294967295"];
        (void)snprintf(text, sizeof text, "%.*s-%u", OKLO_SLICE_FORMAT(name), i);
        oklo_md5_digest digest = oklo_md5(oklo_slice_of(text));
        for (size_t word = 0; word < OKLO_MD5_WORDS; word++)
            ring->points[ring->count++] = (ring_point){digest.words[word], shard};
    }
}

static void *build_ring(oklo_loop *loop, const oklo_shard *shards, size_t count) {
    uint64_t total_weight = 0;
    for (size_t i = 0; i < count; i++)
        total_weight += shards[i].weight;
    size_t digests = 0;
    for (size_t i = 0; i < count; i++)
        digests += digest_count(shards[i].weight, total_weight, count);
    hash_ring *ring =
        oklo_loop_allocate(loop, sizeof *ring + digests * OKLO_MD5_WORDS * sizeof(ring_point));
    if (!ring)
        return NULL;
    for (size_t i = 0; i < count; i++)
        add_points(ring, &shards[i], digest_count(shards[i].weight, total_weight, count));
    qsort(ring->points, ring->count, sizeof(ring_point), compare_points);
    return ring;
}

static const oklo_shard *locate_on_ring(const void *table, oklo_slice key) {
    const hash_ring *ring = table;
    uint32_t position = oklo_md5(key).words[0];
    size_t low = 0;
    for (size_t high = ring->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ring->points[middle].position < position)
            low = middle + 1;
        else
            high = middle;
    }
    return ring->points[low < ring->count ? low : 0].shard;
}

const oklo_distributor oklo_ketama = {build_ring, locate_on_ring};
