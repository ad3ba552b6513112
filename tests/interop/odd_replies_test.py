"""crawl gets the page wherever curl and wget both do, unless the framing is in doubt, and the
gateway passes on only what is clean. OKLO_REPLIES and OKLO_SEED choose other replies."""

import os
import re
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from odd_replies import PAGE, Grammar
from peers import HOST, PATIENCE, PeerTest, main, program

FIRST_SEED = int(os.environ.get("OKLO_SEED", 0))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("OKLO_REPLIES", 400)))

CURL = ["curl", "--disable", "--silent", "--fail", "--location", "--cookie", ""]
WGET = ["wget", "--no-config", "--no-hsts", "--quiet", "--tries=1", "--output-document=-"]

FIELD_LINES = rb"(?:[-!#$%&'*+.^_`|~0-9A-Za-z]+: [\t -~\x80-\xff]*\r\n)*"
CLEAN_HEAD = re.compile(rb"HTTP/1\.1 ([2-5]\d\d) [ -~]*\r\n(" + FIELD_LINES + rb")\r\n")


class Origin(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # A client may hang up on a reply that it refuses.
            head = b""
            while (line := self.rfile.readline()).strip():
                head += line
            self.wfile.write(self.answer(head))

    def answer(self, head):
        if seed := re.match(rb"GET /(\d+) ", head):
            return Grammar(int(seed[1]), "%s:%d" % self.server.server_address).reply.text
        if re.match(rb"GET /page(\?\S*)? |GET /member (?s:.*)\nCookie: .*seen=1", head):
            return b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(PAGE), PAGE)
        return b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


def fetch(command, url):
    """The page, or None if the command failed."""
    done = subprocess.run([*command, url], capture_output=True, timeout=PATIENCE, check=False)
    assert done.returncode >= 0, f"{command[0]} crashed on {url}"
    return None if done.returncode else done.stdout


def read_chunks(text):
    """The content, or None if it is cut short between chunks."""
    content = b""
    while text:
        size = re.match(rb"([0-9a-f]+)\r\n", text)
        assert size, "a malformed size line"
        text, count = text[size.end():], int(size[1], 16)
        if not count:
            assert re.fullmatch(FIELD_LINES + rb"\r\n", text), "malformed trailers"
            assert not re.search(rb"(?im)^(content-length|injected):", text), "a wrong trailer"
            return content
        assert text[count:count + 2] == b"\r\n", "a malformed chunk"
        content, text = content + text[:count], text[count + 2:]
    return None


def read_strictly(text):
    """The status and the content, which is None if the reply is visibly cut short."""
    head = CLEAN_HEAD.match(text)
    if not text:
        return 0, None
    assert head, "a malformed head"
    assert not re.search(rb"(?im)^injected:", head[2]), "a value became a field"
    framing = re.findall(rb"(?im)^(content-length|transfer-encoding): (.*)\r", head[2])
    assert len(framing) == 1, "not exactly one framing"
    status, body, (name, value) = int(head[1]), text[head.end():], framing[0]
    if name.lower() == b"transfer-encoding":
        assert value == b"chunked", "another coding"
        return status, read_chunks(body)
    assert re.fullmatch(rb"0|[1-9]\d*", value) and len(body) <= int(value), "a wrong length"
    return status, body if len(body) == int(value) else None


class OddRepliesTest(PeerTest):
    def setUp(self):
        super().setUp()
        origin = self.enterContext(socketserver.ThreadingTCPServer((HOST, 0), Origin))
        threading.Thread(target=origin.serve_forever).start()
        self.addCleanup(origin.shutdown)
        self.address = f"{HOST}:{origin.server_address[1]}"

    def judge_all(self, judge):
        """`judge` says whether the page came. That must happen often, and not always."""
        def verdict(seed):
            reply = Grammar(seed, self.address).reply
            try:
                return judge(seed, reply)
            except AssertionError as error:
                return f"seed {seed}: {error}: {reply.text[:400]!r}"

        with ThreadPoolExecutor(3) as pool:
            verdicts = list(pool.map(verdict, SEEDS))
        faults = [found for found in verdicts if isinstance(found, str)]
        self.assertFalse(faults, f"\n{len(faults)} faults\n" + "\n".join(faults[:12]))
        self.assertTrue(len(SEEDS) / 3 < sum(verdicts) < len(SEEDS), sum(verdicts))

    def test_crawl_gets_the_page_wherever_curl_and_wget_do(self):
        def judge(seed, reply):
            url = f"http://{self.address}/{seed}"
            ours = fetch([program("crawl")], url)
            assert ours in (None, PAGE), f"a wrong page, {ours!r}"
            if reply.doubts:
                assert ours is None, f"took {reply.doubts}"
                return False
            both = fetch(CURL, url) == PAGE and fetch(WGET, url) == PAGE
            assert ours or not both, "lost the page"
            return both

        self.judge_all(judge)

    def test_the_gateway_passes_on_only_what_is_clean(self):
        gateway = self.start_program("gateway", "--backend", self.address)

        def judge(seed, reply):
            with socket.create_connection((HOST, gateway.port), PATIENCE) as client:
                client.sendall(b"GET /%d HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n" % seed)
                text = b""
                with suppress(ConnectionResetError):
                    while piece := client.recv(65536):
                        text += piece
            status, content = read_strictly(text)
            if status >= 500 or content is None:
                return False
            assert not reply.doubts, f"passed on {reply.doubts}"
            assert content == (b"" if reply.redirects else PAGE), f"a wrong page, {content!r}"
            return True

        self.judge_all(judge)


if __name__ == "__main__":
    main()
