/* The pool's record of each endpoint, which exists only while it has a connection or a waiter. */
#include "pool_private.h"

#include "resolver_private.h"

static int add_host(oklo_pool *pool, const oklo_endpoint *endpoint, const char *label,
                    uint64_t hash) {
    int error = oklo_host_check(endpoint->host);
    if (error)
        return error;
    size_t name_size = strlen(endpoint->host) + 1;
    size_t label_size = strlen(label) + 1;
    pool_host *host = oklo_loop_allocate(pool->loop, sizeof *host + name_size + label_size);
    if (!host || oklo_table_add(pool->loop, &pool->table, &host->entry, hash)) {
        oklo_loop_free(pool->loop, host);
        return -ENOMEM;
    }
    host->pool = pool;
    host->endpoint = *endpoint;
    host->endpoint.host = memcpy(host->text, endpoint->host, name_size);
    host->label = memcpy(host->text + name_size, label, label_size);
    oklo_list_init(&host->waiters);
    oklo_list_init(&host->idle);
    oklo_list_append(&pool->hosts, &host->link);
    pool->recent = host;
    return 0;
}

int oklo_pool_find_host(oklo_pool *pool, const oklo_endpoint *endpoint, const char *label) {
    uint64_t hash = oklo_table_hash((uintptr_t)pool + endpoint->port, endpoint->host);
    hash = oklo_table_hash(hash ^ (uintptr_t)endpoint->transport, label);
    OKLO_TABLE_EACH (entry, &pool->table, hash) {
        pool->recent = OKLO_CONTAINER_OF(entry, pool_host, entry);
        if (oklo_pool_host_matches(pool->recent, endpoint, label))
            return 0;
    }
    return add_host(pool, endpoint, label, hash);
}

/* Puts the link in the list or takes it out. One that is already there keeps its place. */
static void set_member(oklo_link *list, oklo_link *link, bool member) {
    if (!member)
        oklo_list_remove(link);
    else if (!oklo_link_is_listed(link))
        oklo_list_append(list, link);
}

void oklo_pool_update_host(pool_host *host) {
    oklo_pool *pool = host->pool;
    bool has_idle = !oklo_list_is_empty(&host->idle);
    bool may_open = has_idle || host->connections < pool->options.max_per_endpoint;
    set_member(&pool->reusing, &host->reusing_link, host->waiting && has_idle);
    set_member(&pool->opening, &host->opening_link, host->waiting && may_open);
    if (host->waiting || host->connections)
        return;
    if (pool->recent == host)
        pool->recent = NULL;
    oklo_table_remove(&pool->table, &host->entry);
    oklo_list_remove(&host->link);
    oklo_loop_free(pool->loop, host);
}
