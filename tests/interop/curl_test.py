"""curl against demo-server."""

import os

from peers import PeerTest, curl, main, noise, run, wait_for

HELLO = b"Hello World\n"
FILE = noise(3_000_000)


class CurlTest(PeerTest):
    def setUp(self):
        super().setUp()
        self.file = self.write("site/data.bin", FILE)
        self.url = self.start_program("demo-server", "--root", self.folder / "site").url

    def status(self, *arguments):
        return int(curl("--output", os.devnull, "--write-out", "%{http_code}", *arguments))

    def test_one_connection_carries_replies_of_every_framing(self):
        paths = ["/", "/bytes/3", "/status/204", "/sleep/1", "/"]
        output = curl("--write-out", "[%{num_connects}]", *map(self.url, paths))
        self.assertEqual(output, HELLO + b"[1]xxx[0][0]slept 1\n[0]" + HELLO + b"[0]")

    def test_head_gives_the_length_and_no_body(self):
        output = curl("--head", "--write-out", "[%{num_connects}]", self.url(), self.url())
        self.assertEqual(output.lower().count(b"content-length: 12\r\n"), 2)
        self.assertTrue(output.endswith(b"\r\n\r\n[0]"), output)

    def test_http_1_0_gets_a_stream_without_chunks(self):
        output = curl("--http1.0", "--raw", self.url("/bytes/200000"))
        self.assert_same_bytes(output, b"x" * 200000)

    def test_an_offer_of_http_2_is_declined(self):
        output = curl("--http2", "--write-out", "%{http_version}", self.url())
        self.assertEqual(output, HELLO + b"1.1")

    def test_a_sized_upload_is_told_to_continue(self):
        heads = self.folder / "heads"
        output = curl("--header", "Expect: 100-continue", "--expect100-timeout", 30,
                      "--dump-header", heads, "--data-binary", f"@{self.file}", self.url("/echo"))
        self.assert_same_bytes(output, FILE)
        self.assertTrue(heads.read_bytes().startswith(b"HTTP/1.1 100 "))

    def test_a_chunked_upload_comes_back(self):
        self.assert_same_bytes(curl("--upload-file", "-", self.url("/echo"), stdin=FILE), FILE)

    def test_a_broken_download_resumes(self):
        partial = self.write("partial", FILE[:1_234_567])
        curl("--continue-at", "-", "--output", partial, self.url("/files/data.bin"))
        self.assert_same_bytes(partial.read_bytes(), FILE)

    def test_validators_spare_a_second_download(self):
        url, tag, copy = self.url("/files/data.bin"), self.folder / "tag", self.folder / "copy"
        # A file written in this very second is given an earlier date, since it may change again.
        an_hour_ago = self.file.stat().st_mtime - 3600
        os.utime(self.file, (an_hour_ago, an_hour_ago))
        # For the same reason its tag is not repeated until the file system's clock has moved on.
        ask_tag = ("--head", "--output", os.devnull, "--write-out", "%header{etag}", url)
        wait_for("a lasting tag", lambda: curl(*ask_tag) == curl(*ask_tag))
        curl("--etag-save", tag, "--remote-time", "--output", copy, url)
        self.assertEqual(int(copy.stat().st_mtime), int(self.file.stat().st_mtime))
        self.assertEqual(self.status("--etag-compare", tag, url), 304)
        self.assertEqual(self.status("--time-cond", copy, url), 304)

    def test_errors_arrive_as_statuses(self):
        self.assertEqual(self.status(self.url("/missing")), 404)
        self.assertEqual(self.status("--request", "DELETE", self.url()), 405)
        self.assertEqual(self.status(self.url("/" + "a" * 9000)), 414)
        self.assertEqual(self.status("--header", "Big: " + "a" * 70000, self.url()), 431)

    def test_parallel_sleeps_end_shortest_first(self):
        output = run("curl", "--disable", "--silent", "--parallel", "--parallel-immediate",
                     self.url("/sleep/1500"), self.url("/sleep/0")).stdout
        self.assertEqual(output, b"slept 0\nslept 1500\n")


if __name__ == "__main__":
    main()
