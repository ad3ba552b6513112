#include "table_private.h"

enum { MIN_CAPACITY = 16 };

uint64_t oklo_table_hash(uint64_t hash, const char *text) {
    do
        hash = oklo_hash_mix(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}

static void insert(oklo_table *table, oklo_table_entry *entry) {
    oklo_table_entry **chain = &table->chains[entry->hash & (table->capacity - 1)];
    entry->next = *chain;
    *chain = entry;
    table->count++;
}

static int grow(oklo_loop *loop, oklo_table *table) {
    oklo_table grown = {.capacity = table->capacity ? table->capacity * 2 : MIN_CAPACITY};
    grown.chains = oklo_loop_allocate(loop, grown.capacity * sizeof(oklo_table_entry *));
    if (!grown.chains)
        return -ENOMEM;
    for (size_t i = 0; i < table->capacity; i++) {
        for (oklo_table_entry *entry; (entry = table->chains[i]);) {
            table->chains[i] = entry->next;
            insert(&grown, entry);
        }
    }
    oklo_table_free(loop, table);
    *table = grown;
    return 0;
}

int oklo_table_add(oklo_loop *loop, oklo_table *table, oklo_table_entry *entry, uint64_t hash) {
    if (table->count == table->capacity && grow(loop, table))
        return -ENOMEM;
    entry->hash = hash;
    insert(table, entry);
    return 0;
}

void oklo_table_remove(oklo_table *table, oklo_table_entry *entry) {
    if (!table->count)
        return;
    oklo_table_entry **place = &table->chains[entry->hash & (table->capacity - 1)];
    while (*place && *place != entry)
        place = &(*place)->next;
    if (*place) {
        *place = entry->next;
        table->count--;
    }
}

void oklo_table_free(oklo_loop *loop, oklo_table *table) {
    oklo_loop_free(loop, table->chains);
    *table = (oklo_table){0};
}
