/* Responses, good and bad, with what the parser must make of each. */
#include "../../support/http/parsing.h"

#define END "\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define GOT "200 (OK) 1.1"
#define EMPTY OK "Content-Length: 0\r\n"
#define GOT_EMPTY GOT " [Content-Length:0]"

static const test_example valid[] = {
    {BYTES(OK "Content-Length: 2\r\n\r\nhi" OK "Content-Length: 0\r\n\r\n"), 0,
     GOT " [Content-Length:2] length=2 <hi> done\n" GOT " [Content-Length:0] done\n"},
    {BYTES(OK "\r\nall\r\n\r\nof it"), UNFINISHED, GOT " until-close close <all\r\n\r\nof it"},
    {BYTES("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 \r\nLink: a\r\n\r\nHTTP/1.1 204\r\n\r\n"), 0,
     "100 (Continue) 1.1 done\n103 () 1.1 [Link:a] done\n204 () 1.1 done\n"},
    {BYTES("HTTP/1.1 304 Not\t\xe9 \r\nContent-Length: x\r\n\r\n"), 0,
     "304 (Not\t\xe9 ) 1.1 [Content-Length:x] done\n"},
    {BYTES("HTTP/1.1 204 A\r\nTransfer-Encoding: chunked\r\n\r\n"), 0,
     "204 (A) 1.1 [Transfer-Encoding:chunked] done\n"},
    {BYTES("HTTP/1.1 999 A\r\nContent-Length: 0\r\nHost: a b\r\nExpect: c\r\n\r\n"), 0,
     "999 (A) 1.1 [Content-Length:0] [Host:a b] [Expect:c] done\n"},
    {BYTES("HTTP/1.0 204 A\r\n\r\n"), 0, "204 (A) 1.0 close done\n"},
    {BYTES("HTTP/1.0 204 A\r\nConnection: keep-alive\r\n\r\n"), 0,
     "204 (A) 1.0 [Connection:keep-alive] done\n"},
    {BYTES(OK "Connection: close\r\nContent-Length: 0\r\n\r\n"), 0,
     GOT " [Connection:close] [Content-Length:0] close done\n"},
    /* What only a response may do. */
    {BYTES("\n\r\nHTTP/1.1 200 OK\nA: b\r\nContent-Length: 1\n\nx"), 0,
     GOT " [A:b] [Content-Length:1] length=1 <x> done\n"},
    {BYTES(OK "Content-Length \t: 1\r\n\r\nx"), 0, GOT " [Content-Length:1] length=1 <x> done\n"},
    {BYTES(OK "Content-Length: 1, 1\r\nContent-Length: 01\r\n\r\nx"), 0,
     GOT " [Content-Length:1, 1] [Content-Length:01] length=1 <x> done\n"},
    {BYTES(EMPTY "A: b \r\n c\n\td \r\n \r\nE: f\r\n\r\n" EMPTY "\r\n"), 0,
     GOT_EMPTY " [A:b \r\n c\n\td] [E:f] folded done\n" GOT_EMPTY " done\n"},
    {BYTES(OK "Content-Length:\r\n 1\r\n\r\nx"), 0,
     GOT " [Content-Length:1] length=1 folded <x> done\n"},
    {BYTES(EMPTY "A: b\r\n Content-Length: 1\r\n\r\n"), 0,
     GOT_EMPTY " [A:b\r\n Content-Length: 1] folded done\n"},
    {BYTES(EMPTY "Connection: a,\r\n close\r\n\r\n"), 0,
     GOT_EMPTY " [Connection:a,\r\n close] close folded done\n"},
    {BYTES(OK "Content-Length: 9\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"), 0,
     GOT " [Content-Length:9] [Transfer-Encoding:chunked] chunked close <x> done\n"},
    /* After these the connection is closed. */
    {BYTES("HTTP/1.1 \t204A" END), 0, "204 (A) 1.1 close done\n"},
    {BYTES("HTTP/2 204" END), 0, "204 () 1.1 close done\n"},
    {BYTES("HTTP/1.1 204 A\0\rB\r" END), 0, "204 () 1.1 close done\n"},
    {BYTES(EMPTY "A: b\001c\r\r\nD: \x7f" END), 0,
     GOT_EMPTY " [A:b\001c\r] [D:\x7f] close folded done\n"},
    {BYTES(OK " a\r\nContent-Length: 0\r\nB\r\n c\r\n: d\r\nE F: g\r\nH: i\r\n j" END), 0,
     GOT_EMPTY " [H:i\r\n j] close folded done\n"},
    {BYTES(EMPTY "A\r\n\r\n" EMPTY " \r\n\r\n"), 0, GOT_EMPTY " close done\n" GOT_EMPTY " done\n"},
    {BYTES(OK "Content-Length: +1;" END "x"), 0,
     GOT " [Content-Length:+1;] length=1 close <x> done\n"},
    {BYTES(EMPTY "Transfer-Encoding: identity" END), 0,
     GOT_EMPTY " [Transfer-Encoding:identity] close done\n"},
    {BYTES(OK "Transfer-Encoding:" END "x"), UNFINISHED,
     GOT " [Transfer-Encoding:] until-close close <x"},
    {BYTES(OK "Transfer-Encoding: chunked, chunked" END "0" END), 0,
     GOT " [Transfer-Encoding:chunked, chunked] chunked close <> done\n"},
    {BYTES("HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked" END "0" END),
     0, "200 (OK) 1.0 [Connection:keep-alive] [Transfer-Encoding:chunked] chunked close <> done\n"},
};

TEST(valid_responses_are_read) {
    for (size_t i = 0; i < COUNT(valid); i++)
        test_parse_every_way(valid[i], (test_feeding){.method = "GET"});
}

static const test_example invalid[] = {
    {BYTES("HTTP/1.1" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("HTTP/1.1 20" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("HTTP/1.1 2000" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("HTTP/1.1 099 A" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("HTTP/1.1 2x0 A" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("HTTP/1.1 -20 A" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("http/1.1 200 OK" END), OKLO_ESTATUS_LINE, ""},
    {BYTES(" HTTP/1.1 200 OK" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("ICY 200 OK" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("<html><body>" END), OKLO_ESTATUS_LINE, ""},
    {BYTES("HTTP/3.0 200 OK" END), OKLO_EVERSION, ""},
    {BYTES("\x15\x03\x01"), OKLO_ESTATUS_LINE, ""},
    {BYTES("HTTP/1.1 200 OK\rContent-Length: 1" END), OKLO_EFIELD, ""},
    {BYTES(OK "A: b\rContent-Length: 1" END), OKLO_EFIELD, ""},
    {BYTES(OK " Content-Length: 1" END), OKLO_EFIELD, ""},
    {BYTES(OK "Content-Length 1" END), OKLO_EFIELD, ""},
    {BYTES(OK "\vTransfer-Encoding: chunked" END), OKLO_EFIELD, ""},
    {BYTES(OK "Transfer-Encoding\0: chunked" END), OKLO_EFIELD, ""},
    {BYTES(OK "\r\r\nA: b" END), OKLO_EFIELD, ""},
    {BYTES(OK "Content-Length: 1\0012" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Transfer-Encoding: \vchunked" END), OKLO_ECODING, ""},
    {BYTES(OK "Content-Length: " END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: -1" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: 1a" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: 1, 2" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: ,1" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: 1,,1" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: 1\r\n 1" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: 9223372036854775808" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Content-Length: 1\r\nContent-Length: 2" END), OKLO_ECONTENT_LENGTH, ""},
    {BYTES(OK "Transfer-Encoding: gzip" END), OKLO_ECODING, ""},
    {BYTES(OK "Transfer-Encoding: gzip, chunked" END), OKLO_ECODING, ""},
    {BYTES(OK "Transfer-Encoding: chunked, gzip" END), OKLO_ECODING, ""},
};

TEST(invalid_responses_are_refused_with_their_cause) {
    for (size_t i = 0; i < COUNT(invalid); i++)
        test_parse_every_way(invalid[i], (test_feeding){.method = "GET"});
}

TEST(the_method_decides_whether_there_is_a_body) {
    test_example bodiless = {BYTES(OK "Content-Length: 2" END), 0,
                             GOT " [Content-Length:2] done\n"};
    test_parse_every_way(bodiless, (test_feeding){.method = "HEAD"});
    test_parse_every_way(bodiless, (test_feeding){.method = "CONNECT"});
    test_example refused = {BYTES("HTTP/1.1 403 A\r\nContent-Length: 2" END "no"), 0,
                            "403 (A) 1.1 [Content-Length:2] length=2 <no> done\n"};
    test_parse_every_way(refused, (test_feeding){.method = "CONNECT"});
}
