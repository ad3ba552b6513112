"""demo-server's uploads, events and compressed siblings, as curl and Chromium use them."""

import gzip
import json

from browser import Browser
from peers import PeerTest, curl, main, noise, program, wait_for

# What a user calls a file, and what the server must call it.
NAMES = {"plain.txt": "plain.txt", "naïve 文件 😀": "naïve 文件 😀", "a; name=b": "a; name=b",
         'say "hi"': 'say "hi"', "two\nlines": "two%0Alines", "100%41": "100%41",
         "<b>&'": "<b>&'", "../../etc/passwd": "passwd", "a\tb\u202e": "a%09b%E2%80%AE"}
# The start of either client's boundary.
CONTENT = "\r\n------WebKitFormBoundary\r\n--------------------------\r\n"
SUMMARY = [{"name": "note", "bytes": 2}] + [
    {"name": "file", "filename": name, "bytes": len(CONTENT)} for name in NAMES.values()]

UPLOAD = """(async (names, content) => {
  const body = new FormData();
  body.append("note", "é");
  for (const name of names) body.append("file", new File([content], name));
  return (await fetch("/upload", {method: "POST", body})).json();
})(%s, %s)"""


class WebTest(PeerTest):
    def visit(self, server):
        browser = Browser(self.folder)
        self.addCleanup(browser.close)
        browser.open_tab()
        browser.call("Page.navigate", url=server.url())
        browser.wait_for_text("body", "Hello World")
        return browser

    def test_a_form_from_curl(self):
        url = self.start_program("demo-server").url("/upload")
        path, forms = self.write("content", CONTENT), ["--form", "note=é"]
        for name in NAMES:
            quoted = name.replace('"', '\\"')
            forms += ["--form", f'file=@{path};filename="{quoted}"']
        self.assertEqual(json.loads(curl(*forms, url)), SUMMARY)

        large = self.write("large", noise(20_000_000))
        for framing in ([], ["--header", "Transfer-Encoding: chunked"]):
            self.assertEqual(json.loads(curl(*framing, "--form", f"a=@{large}", url)),
                             [{"name": "a", "filename": "large", "bytes": 20_000_000}])

    def test_a_form_from_chromium(self):
        browser = self.visit(self.start_program("demo-server"))
        self.assertEqual(browser.evaluate(UPLOAD % (json.dumps(list(NAMES)), json.dumps(CONTENT))),
                         SUMMARY)

    def test_an_event_source_goes_on_where_it_was_after_a_restart(self):
        server = self.start_program("demo-server")
        browser = self.visit(server)
        browser.evaluate("""seen = []; source = new EventSource("/events");
            source.onmessage = event => seen.push(`${event.lastEventId}: ${event.data}`);
            source.onerror = () => window.before ??= seen.length""")
        wait_for("an event", lambda: browser.evaluate("seen.length"))
        self.assertEqual(server.stop(), 0)
        self.start(program("demo-server"), "--port", server.port)
        wait_for("an event after it", lambda: browser.evaluate("seen.length > window.before"))
        seen = browser.evaluate("source.close(), seen")
        self.assertEqual(seen, [f"{n}: tick {n}" for n in range(1, len(seen) + 1)])

    def test_compressed_siblings(self):
        text = b"body { color: red }\n"
        # A Brotli stream of one block that is stored as it is.
        brotli = ((len(text) - 1) << 4 | 1 << 20).to_bytes(3, "little") + text + b"\x03"
        forms = {"": text, ".gz": gzip.compress(text), ".br": brotli}
        for ending, content in forms.items():
            self.write(f"site/a.css{ending}", content)
        url = self.start_program("demo-server", "--root", "site").url("/files/a.css")
        for accepted, ending in [("identity", ""), ("gzip", ".gz"), ("gzip, br", ".br"),
                                 ("br;q=0, gzip", ".gz"), ("zstd", "")]:
            with self.subTest(accepted):
                asking = ("--header", f"Accept-Encoding: {accepted}", url)
                head, body = curl("--include", *asking).split(b"\r\n\r\n", 1)
                self.assertEqual(body, forms[ending])
                self.assertIn(b"Vary: Accept-Encoding", head)
                self.assertIn(b"Content-Type: text/css", head)
                self.assertEqual(curl("--compressed", *asking), text)


if __name__ == "__main__":
    main()
