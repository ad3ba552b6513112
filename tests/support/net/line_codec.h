/* The simplest protocol: requests and replies are lines, held as C strings. A request that starts
 * with '!' is oneway, and a failed call is answered with its error's text. */
#ifndef OKLO_TESTS_SUPPORT_NET_LINE_CODEC_H
#define OKLO_TESTS_SUPPORT_NET_LINE_CODEC_H

#include <oklo/net/codec/codec.h>

extern const oklo_client_codec line_client_codec;
extern const oklo_server_codec line_server_codec;

#endif
