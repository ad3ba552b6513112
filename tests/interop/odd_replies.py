"""A grammar of slightly odd replies, all of which mean to carry PAGE."""

import random
from dataclasses import dataclass, field

PAGE = b"<p>one\r\n0\r\n\r\ntwo</p>\n"

# Replies that the client refuses even if curl and wget both find a page in them.
HIDDEN_FIELD = "a framing field that only some readers see, after a bare CR or in a malformed line"
HEAD_END = "a line that begins with CR, which ends the head for some readers"
LENGTH = "a length that is no plain number of bytes, or two that differ"
CODING = "a transfer coding that may have changed the bytes"
CHUNK = "a chunk's size line that has two readings, or data that overruns its size"
CUT_SHORT = "a body that ends before its framing does"

Choice = bytes | tuple[bytes, str]

VERSIONS = [b"HTTP/1.0", b"HTTP/1.2", b"HTTP/2", b"HTTP/2.0", b"HTTP/1", b"http/1.1", b"HTTP",
            b"HTTP/3", b"\r\nHTTP/1.1", b" HTTP/1.1", b"ICY"]
GAPS = [b"  ", b"\t", b" \t ", b""]
REASONS: list[Choice] = [
    b"", b" ", b"OK", b".1 OK", b"\tOK", b"  OK ", b" \xe9t\xe9", b" O\x01K", b" O\0K", b" O\rK",
    b" \x7f", b" " + b"long " * 100, (b" OK\rContent-Length: 3", HIDDEN_FIELD)]
LINE_ENDS = [b"\n", b"\r\r\n", b" \r\n", b"\t\n"]
FIELDS: list[Choice] = [
    b"A:", b"A:b", b"A : b", b"A\t: b", b": b", b"A B: c", b"A(b): c", b"\xe9: b", b"A\x01: b",
    b"no colon", b"HTTP/1.1 200 OK", b"A: \xff\xfe", b"A: \0", b"A: b\x7f", b"A: b\rc",
    b"A: b\rInjected: 1", b"Set-Cookie: a=b\x01c; path=/", b"A: b\r\n c", b"A: b\n\tc\x02",
    b"A B: c\r\n d", b"A: b\r\n ", b"A: " + b"x" * 3000, b"Connection: keep-alive, close,",
    b"Keep-Alive: timeout=x", b"Content Length: 3", b"Content_Length: 3", b"Content-Type:",
    b"Content-Encoding: identity", b"Date: yesterday", b"Location: /missing", b"Trailer: A",
    (b"A: b\rContent-Length: 3", HIDDEN_FIELD), (b"Content-Length 3", HIDDEN_FIELD),
    (b"\x0bTransfer-Encoding: chunked", HIDDEN_FIELD), (b"Content-Length\x01: 3", HIDDEN_FIELD),
    (b"\rA: b", HEAD_END), (b"\r\r", HEAD_END)]
# In these, # stands for the right number.
LENGTHS: list[Choice] = [
    b"000#", b"+#", b"#;", b"#,", b"#, #", b"\t# ", b"#\x01", b"\r\n #", b"#\r\ncontent-length: #",
    (b"# bytes", LENGTH), (b"#.0", LENGTH), (b"-1", LENGTH), (b"", LENGTH), (b"9" * 23, LENGTH),
    (b"#, 3", LENGTH), (b"3\r\nContent-Length: #", LENGTH), (b"1#", CUT_SHORT)]
PLAIN_CODINGS: list[Choice] = [b"identity", b"Identity", b"none", b"", (b"gzip", CODING),
                               (b"binary", CODING)]
CHUNKED_CODINGS: list[Choice] = [
    b"Chunked", b"chunked,", b"identity, chunked", b"chunked, identity", b"chunked, chunked",
    b"chunked\r\nTransfer-Encoding: chunked", b"chunked\r\nTransfer-Encoding: identity",
    b"chunked\r\nContent-Length: 3", b"\r\n chunked", (b"gzip, chunked", CODING),
    (b"chunked;a=b", CODING)]
CHUNK_SIZES: list[Choice] = [
    b"00#", b"# ", b"#;a", b"# ; a=b", b'#;a="b;c"', b"#;\x01", b"#;\xe9", (b" #", CHUNK),
    (b"0x#", CHUNK), (b"#x", CHUNK), (b"# 1", CHUNK), (b'#;a="b', CHUNK), (b"#;a\rb", CHUNK)]
DATA_ENDS: list[Choice] = [b"\n", b"\r\r\n", (b"x\r\n", CHUNK), (b"\r\n\r\n", CHUNK)]
TRAILERS = [b"A: b", b"A : b", b"A: \x01", b"A: b\rInjected: 1", b"A B: c", b"no colon",
            b"A: b\r\n c", b"Content-Length: 3"]
LAST_LINES: list[Choice] = [b"\n", (b"", CUT_SHORT)]
INTERIMS = [b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.0 100\n\n", b"HTTP/1.1 199 \x01\r\n\r\n",
            b"HTTP/1.1 103 Hints\r\nLink: </a>\r\nA B: c\r\n\r\n",
            b"HTTP/1.1 100 Continue\r\nContent-Length: 3\r\n\r\n"]
# Each leads back to the same server, for which @ stands.
LOCATIONS = [b"page", b"./page", b"/a/../page", b"//@/page", b"HTTP://@/page", b"/page#part",
             b"/page?a b", b"/page?\xc3\xa9", b'/page?"<>{}|^`', b"/page?%zz", b"/page\r",
             b"/page\r\nLocation: /missing", b"/member\r\nSet-Cookie: seen=1; Path=/"]


@dataclass
class Reply:
    text: bytes = b""
    redirects: bool = False
    doubts: set[str] = field(default_factory=set)


class Grammar:
    """One seed's reply. Each part is the usual one, but for a chance of `oddness`."""

    def __init__(self, seed: int, address: str) -> None:
        self.random = random.Random(seed)
        self.oddness = self.random.choice([0.05, 0.1, 0.25])
        self.reply = Reply(redirects=self.random.random() < 0.2)
        interim = self.pick(b"", INTERIMS)
        if self.reply.redirects:
            status = self.random.choice([300, 301, 302, 303, 307, 308])
            location = self.random.choice(LOCATIONS).replace(b"@", address.encode())
            rest = self.head(status, [b"Location: " + location, b"Content-Length: 0"])
        else:
            rest = self.random.choice([self.sized, self.chunked, self.until_close])()
        self.reply.text = interim + rest

    def choose(self, choices: "list[Choice] | list[bytes]") -> bytes:
        choice = choices[self.random.randrange(len(choices))]
        if isinstance(choice, bytes):
            return choice
        self.reply.doubts.add(choice[1])
        return choice[0]

    def pick(self, usual: bytes, odd: "list[Choice] | list[bytes]", weight: float = 1) -> bytes:
        return self.choose(odd) if self.random.random() < self.oddness * weight else usual

    def line(self, text: bytes) -> bytes:
        return text + self.pick(b"\r\n", LINE_ENDS, 0.5)

    def head(self, status: int, lines: list[bytes]) -> bytes:
        first = b"%s%s%d%s" % (self.pick(b"HTTP/1.1", VERSIONS), self.pick(b" ", GAPS), status,
                               self.pick(b" OK", REASONS))
        lines = lines + [self.pick(b"Server: odd", FIELDS, 2) for _ in range(3)]
        if self.reply.redirects:
            lines = [line for line in lines if line != b"Location: /missing"]
        self.random.shuffle(lines)
        return b"".join(map(self.line, [first, *lines])) + self.pick(b"\r\n", [b"\n"])

    def no_coding(self) -> list[bytes]:
        is_odd = self.random.random() < self.oddness * 2
        return [b"Transfer-Encoding: " + self.choose(PLAIN_CODINGS)] if is_odd else []

    def sized(self) -> bytes:
        name = self.pick(b"Content-Length: ", [b"content-length:", b"CONTENT-LENGTH : "])
        length = self.pick(b"#", LENGTHS, 3).replace(b"#", b"%d" % len(PAGE))
        return self.head(200, [name + length, *self.no_coding()]) + PAGE + self.pick(b"", [b"\r\n"])

    def until_close(self) -> bytes:
        return self.head(200, self.no_coding()) + PAGE

    def size_line(self, size: int) -> bytes:
        return self.line(self.pick(b"#", CHUNK_SIZES).replace(b"#", b"%X" % size))

    def chunked(self) -> bytes:
        text = self.head(200, [b"Transfer-Encoding: " + self.pick(b"chunked", CHUNKED_CODINGS, 2)])
        cut = self.random.randrange(1, len(PAGE))
        for piece in (PAGE[:cut], PAGE[cut:]):
            text += self.size_line(len(piece)) + piece + self.pick(b"\r\n", DATA_ENDS, 0.5)
        trailer = self.pick(b"", TRAILERS, 2)
        text += self.size_line(0) + (trailer and self.line(trailer))
        return text + self.pick(b"\r\n", LAST_LINES, 0.5)
