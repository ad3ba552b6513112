/* Ketama consistent hashing: when a shard comes or goes, few keys move.
 *
 * Keys go where twemproxy (hash md5, distribution ketama) sends them, given shards with the same
 * weights. A server that has a name in twemproxy's configuration needs that as its shard's name.
 * For one that has none, give the shard none, and spell its service's "host:port" the same. */
#ifndef OKLO_NET_SERVICE_KETAMA_H
#define OKLO_NET_SERVICE_KETAMA_H

#include "shard.h"

OKLO_BEGIN_DECLS

extern const oklo_distributor oklo_ketama;

OKLO_END_DECLS
#endif
