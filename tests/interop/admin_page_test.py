"""The admin page in Chromium. With $SCREENSHOTS set to a folder, it leaves pictures there."""

import json
import os
import re
import signal
import socket
import tempfile
from pathlib import Path

from browser import Browser
from observed import HOSTILE, HOSTILE_LABEL, ObservedTest, admin_url, read_stats
from peers import HOST, PATIENCE, Peer, curl, main, program, wait_for

# What a page can send without a preflight, then with one.
ATTEMPTS = """(async url => {
  const outcome = options => fetch(url, options).then(() => "sent", () => "blocked");
  const outcomes = [await outcome({method: "POST", mode: "no-cors", headers: {"Oklo-Admin": "1"}}),
                    await outcome({method: "POST", headers: {"Oklo-Admin": "1"}})];
  document.body.innerHTML = `<form method="post" action="${url}"></form>`;
  setTimeout(() => document.forms[0].submit());
  return outcomes;
})(%s)"""

# The text that sticks out of the window, or out of an element that clips it.
CUT_OFF = """[...document.querySelectorAll("header *, main *:not(svg, svg *, .track)")]
  .filter(each => each.getBoundingClientRect().right > innerWidth ||
                  each.clientWidth && each.scrollWidth > each.clientWidth + 1)
  .map(each => each.textContent)"""

GREEN = """[...document.querySelectorAll("body *")].filter(each =>
  getComputedStyle(each).color === %s).map(each => each.textContent)"""

TRACE_ID = "0123456789abcdef" * 2


class AdminPageTest(ObservedTest):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="oklo-interop-", ignore_cleanup_errors=True)
        cls.addClassCleanup(folder.cleanup)
        cls.browser = Browser(Path(folder.name))
        cls.addClassCleanup(cls.browser.close)

    def open(self, url):
        self.browser.open_tab()
        self.addCleanup(self.browser.call, "Page.close")
        self.browser.errors.clear()
        self.browser.call("Page.navigate", url=url)

    def watch(self, peer):
        """Opens its page and stops the page's timer, so that only `refresh` updates it."""
        self.open(admin_url(peer))
        self.browser.wait_for_text("#switch", "collecting")
        self.browser.evaluate("clearInterval(timer)")

    def refresh(self):
        wait_for("the page", lambda: self.browser.evaluate("!isAsking && refresh().then(() => 1)"))

    def expect(self, selector, pattern):
        def is_shown():
            self.refresh()
            return any(re.search(pattern, text) for text in self.browser.texts(selector))
        wait_for(f"{pattern} in {selector}", is_shown)

    def text(self, selector):
        return self.browser.texts(selector)[0]

    def cell(self, table, heading):
        return self.text(f'#{table} [data-heading="{heading}"]')

    def choose(self, order):
        self.browser.evaluate(f"byId('order').value = '{order}'; byId('order').onchange()")

    def press(self, key, code, text=""):
        for kind in "keyDown", "keyUp":
            self.browser.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                              windowsVirtualKeyCode=code)

    def start_traced(self, backends=2):
        self.backends = [self.start_program("demo-server", "--admin-port", 0)
                         for _ in range(backends)]
        self.options = ["--sample", 1, *(f"--backend={each.address}" for each in self.backends)]
        return self.start_program("gateway", "--admin-port", 0, *self.options)

    def send(self, peer, path):
        """Sends a request, and leaves its reply to be read from the socket."""
        client = socket.create_connection((HOST, peer.port), PATIENCE)
        self.addCleanup(client.close)
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode())
        return client

    def assert_rate_is_exact(self, peer):
        """The page has just one sample to count from."""
        self.assertEqual(self.cell("routes", "Requests/s"), "–")
        curl(*[peer.url()] * 30)
        self.refresh()
        rate = 30 / self.browser.evaluate("samples.at(-1).clock - samples.at(-2).clock")
        for shown in self.cell("routes", "Requests/s"), self.text("#rate output"):
            self.assertAlmostEqual(float(re.sub(r"[^\d.]", "", shown)), rate, delta=rate / 10)

    def load(self, url, sockets):
        command = (program("httpbench"), "--sockets", sockets, "--requests", 100_000, url)
        self.addCleanup(Peer(command, self.folder).kill)

    def trace_a_retry(self, gateway, target):
        def attempt():
            curl("--header", "b3: 1", "--request-target", target, *[gateway.url()] * 8)
            return b'"error"' in curl(admin_url(gateway) + "/traces.json")
        wait_for("a call to the dead backend", attempt)

    def photograph(self, folder):
        wait_for("full charts", lambda: self.browser.evaluate(
            "pageClock() - charts.get('rate').points[0].at > 55"))
        self.browser.photograph(Path(folder, "admin"), 1180, 786)
        self.browser.photograph(Path(folder, "narrow"), 390, 1900)

    def test_the_policy_lets_no_string_become_markup_or_code(self):
        self.open(admin_url(self.start_program("demo-server", "--admin-port", 0)))
        self.browser.wait_for_text("#state", "live")
        self.assertEqual(self.browser.errors, [])
        for statement in ("document.body.innerHTML = '<b>'",
                          "document.body.setAttribute('onclick', '0')",
                          "document.createElement('script').text = '0'",
                          "trustedTypes.createPolicy('default', {})"):
            outcome = self.browser.evaluate(f"try {{ {statement} }} catch (error) {{ error.name }}")
            self.assertEqual(outcome, "TypeError", statement)

    def test_under_load_it_shows_live_figures_and_waterfalls(self):
        with socket.socket(socket.AF_UNIX) as abandoned:
            abandoned.bind(str(self.folder / "gone.sock"))
        gateway = self.start_gateway("gone.sock")
        self.trace_a_retry(gateway, "/sleep/15")
        self.load(gateway.url("/sleep/20"), 20)
        self.load(gateway.url("/sleep/90"), 5)
        self.open(admin_url(gateway))
        self.browser.wait_for_text("#rate output", r"^[1-9]")
        self.browser.wait_for_text("#latency output", r"^[1-9][\d.]* m?s")
        self.browser.wait_for_text("#lag output", r"^\d")
        self.browser.wait_for_text("#connections output", r"^25open")
        self.browser.wait_for_text("#backends tr", f"{self.backends[0].address}● up")
        self.browser.wait_for_text("#routes tr", r"^/\*[1-9]")
        self.browser.wait_for_text("#backends tr", "gone.sock● (dead|failing) .*could not connect")
        self.choose("With errors")
        server, failed, retried = self.browser.evaluate(
            "[...document.querySelector('.trace').querySelectorAll('.track > :first-child')]"
            ".map(bar => ({colour: bar.className, ...bar.getBoundingClientRect().toJSON()}))")
        self.assertEqual([bar["colour"] for bar in (server, failed, retried)],
                         ["blue", "red", "violet"])
        self.assertTrue(server["left"] <= failed["left"] < retried["left"] < server["right"])
        if folder := os.environ.get("SCREENSHOTS"):
            self.photograph(folder)
        self.assertEqual(self.browser.errors, [])

    def test_hostile_names_stay_text(self):
        gateway = self.start_gateway(HOSTILE)
        self.trace_a_retry(gateway, '/sleep/"<img/src=x>')
        self.open(admin_url(gateway))
        self.browser.wait_for_text("#backends td", re.escape(HOSTILE_LABEL))
        self.choose("With errors")
        self.browser.wait_for_text(".span", re.escape(HOSTILE.replace("\udcff", "%FF")))
        self.assertIn('/sleep/"<img/src=x>', self.text(".span"))
        # Every field of a span, and ids that form a circle.
        span = {"traceId": HOSTILE_LABEL, "id": "1", "parentId": "1", "name": HOSTILE_LABEL,
                "timestamp": 1, "duration": 2, "tags": {"error": HOSTILE_LABEL},
                "localEndpoint": {"serviceName": HOSTILE_LABEL},
                "remoteEndpoint": {"serviceName": HOSTILE_LABEL},
                "annotations": [{"timestamp": 2, "value": HOSTILE_LABEL}]}
        shown, images = self.browser.evaluate(
            f"spans = [{json.dumps(span)}]; drawTraces();"
            "[byId('traces').textContent, document.images.length]")
        self.assertEqual((shown.count(HOSTILE_LABEL), images), (8, 0))
        self.assertEqual(self.browser.errors, [])

    def test_only_the_page_itself_can_flip_the_switch(self):
        admin = admin_url(self.start_program("demo-server", "--admin-port", 0))
        self.write("site/index.html", "<body>Another origin")
        other = self.start_program("demo-server", "--root", self.folder / "site")
        self.open(other.url("/files/index.html"))
        self.browser.wait_for_text("body", "Another origin")
        outcomes = self.browser.evaluate(ATTEMPTS % json.dumps(f"{admin}/collection/off"))
        self.assertEqual(outcomes[1], "blocked")
        self.browser.wait_for_text("body", "takes an Oklo-Admin field")
        self.assertTrue(read_stats(admin)["collecting"])

        self.browser.call("Page.navigate", url=admin)
        for label, on in ("Stop", False), ("Start", True):
            self.browser.wait_for_text("#switch", label)
            self.browser.evaluate("byId('switch').click()")
            wait_for("the switch", lambda: read_stats(admin)["collecting"] == on)

    def test_a_backend_is_green_only_between_a_success_and_its_first_failure(self):
        gateway = self.start_traced(1)
        self.watch(gateway)
        row = "#backends tr:last-child"
        self.assertEqual(self.browser.texts("#backends .green"), [])
        self.assertIn("● unknown not heard yet", self.text(row))
        curl(gateway.url())
        self.expect(f"{row} .green", "● up")
        curl(gateway.url("/status/500"), gateway.url())
        self.refresh()
        self.assertIn("● failing error reply", self.text(row))
        self.backends[0].kill()
        curl(gateway.url())
        self.refresh()
        self.assertRegex(self.text(row), r"● failing (could not connect|connection closed) \d+ s")

    def test_a_dead_backend_says_why_and_when_it_is_probed(self):
        gateway = self.start_traced(1)
        self.watch(gateway)
        curl(*[gateway.url("/status/404")] * 3, *[gateway.url("/status/500")] * 12)
        self.expect("#backends td", r"dead after 5 failures in a row; error reply \d+ s ago; "
                                    r"(next probe in \d+ s|its next call is the probe)")
        self.assertEqual([self.cell("routes", f"All {kind}") for kind in ("4xx", "errors")],
                         ["3", "12"])
        self.assertIn("in all: 12 errors, 3 with 4xx", self.text("#rate"))
        # Whether the probe is due depends on real time, so both cases are made from the sample.
        for wait, words in (90, "next probe in 90 s"), (-1, "its next call is the probe"):
            self.assertIn(words, self.browser.evaluate(
                "samples.at(-1).time = latest('accrual_trial_timestamp_seconds') - "
                f"{wait} + 0.5; drawBackends(since()); byId('backends').textContent"))

    def test_replies_cut_midway_are_errors(self):
        gateway = self.start_traced()
        self.watch(gateway)
        for client in [self.send(gateway, "/events") for _ in range(20)]:
            self.assertIn(b" 200 ", client.recv(100))
        for backend in self.backends:
            backend.kill()
        self.expect("#rate", "in all: 20 errors")
        self.assertEqual(self.cell("routes", "All errors"), "20")
        self.assertEqual(self.browser.texts("#backends .green"), [])

    def test_a_restart_gives_a_notice_and_then_right_figures(self):
        gateway = self.start_traced()
        curl(*[gateway.url()] * 50)
        self.watch(gateway)
        self.refresh()
        self.assertEqual(self.text("#notice"), "")
        port = admin_url(gateway).rsplit(":")[-1]
        gateway.kill()
        gateway = self.start_program("gateway", "--admin-port", port, *self.options)
        curl(gateway.url())
        self.expect("#notice", r"restarted at \d\d:")
        self.assert_rate_is_exact(gateway)

    def test_a_stopped_program_is_not_green_and_leaves_a_gap(self):
        gateway = self.start_traced(1)
        self.watch(gateway)
        curl(gateway.url())
        self.refresh()
        green = GREEN % json.dumps(self.browser.evaluate("getComputedStyle(byId('state')).color"))
        self.assertIn("● live", self.browser.evaluate(green))
        gateway.process.send_signal(signal.SIGSTOP)
        self.addCleanup(gateway.process.send_signal, signal.SIGCONT)
        self.browser.evaluate("var resumed = charts.get('connections').points.at(-1).at + 22;"
                              "Date.now = () => 1000 * resumed; void refresh()")
        self.assertIn("no answer since", self.text("#state"))
        self.assertEqual(self.browser.evaluate(green), [])
        gateway.process.send_signal(signal.SIGCONT)
        self.expect("#state", "live")
        gap, line = self.browser.evaluate(
            "[[...document.querySelectorAll('#connections .gap')].at(-1).width.baseVal.value,"
            " document.querySelector('#connections path').getAttribute('d')]")
        self.assertAlmostEqual(gap, 22, delta=0.5)
        self.assertRegex(line, r"h0M60\.00 ")
        self.browser.evaluate("resumed += 50")  # The gap begins to leave the chart.
        self.refresh()
        self.assertAlmostEqual(self.browser.evaluate(
            "document.querySelector('#connections .gap').width.baseVal.value"), 10, delta=0.5)

    def test_it_says_draining(self):
        gateway = self.start_traced(1)
        self.watch(gateway)
        client = self.send(gateway, "/events")
        client.recv(100)
        gateway.process.terminate()
        self.expect("#state.amber", "draining")
        client.close()
        gateway.process.wait(PATIENCE)

    def test_slow_and_failed_traces_stay_and_are_found_on_the_backend(self):
        gateway = self.start_traced(1)
        curl("--header", f"b3: {TRACE_ID}-{TRACE_ID[:16]}-1", gateway.url("/sleep/800"))
        curl(gateway.url("/status/500"), *[gateway.url()] * 300)
        self.watch(gateway)
        self.assertNotIn("/sleep/800", self.text("#traces"))
        self.choose("With errors")
        self.assertIn("GET /status/500", self.text(".span"))
        self.choose("Slowest")
        self.assertTrue(any("GET /sleep/800" in text for text in self.browser.texts(".span")))
        self.browser.evaluate("byId('find').focus()")
        self.browser.call("Input.insertText", text="/sleep")
        self.assertEqual(self.browser.texts(".id"), [TRACE_ID])
        fragment = self.browser.evaluate("document.querySelector('.trace a').hash")
        self.browser.call("Page.navigate", url=f"{admin_url(self.backends[0])}/{fragment}")
        self.browser.wait_for_text(".span", "^demo-server GET /sleep/800")
        self.assertEqual(self.browser.texts(".id"), [TRACE_ID])

    def test_rates_leave_out_the_time_when_collection_was_off(self):
        gateway = self.start_traced(1)
        curl(gateway.url())
        self.watch(gateway)

        def switch(position):
            admin = admin_url(gateway)
            curl("--request", "POST", "--header", "Oklo-Admin: 1", f"{admin}/collection/{position}")
            self.assertEqual(read_stats(admin)["collecting"], position == "on")
        for does_the_page_see_it in True, False:
            switch("off")
            if does_the_page_see_it:
                self.expect("#state.amber", "collection is off")
            switch("on")
            self.refresh()
            self.assert_rate_is_exact(gateway)

    def test_at_390_px_nothing_is_cut_off_and_a_tap_pauses_with_a_label(self):
        gateway = self.start_gateway("a-socket-whose-name-is-far-too-long-for-one-line-there.sock")
        self.trace_a_retry(gateway, "/" + "long" * 25)
        self.watch(gateway)
        self.browser.call("Emulation.setDeviceMetricsOverride", width=390, height=2400,
                          deviceScaleFactor=1, mobile=False)
        self.choose("With errors")
        self.assertEqual(self.browser.evaluate(CUT_OFF), [])
        self.choose("Newest")
        box = self.browser.evaluate("document.querySelector('.span').scrollIntoView();"
                                    "document.querySelector('.span').getClientRects()[0].toJSON()")
        for kind in "mousePressed", "mouseReleased":
            self.browser.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1,
                              x=box["x"] + 5, y=box["y"] + 5)
        self.assertRegex(self.text("#paused"), "^paused at")
        self.assertIn("http.path", self.text("details[open]"))
        self.assertEqual(self.browser.evaluate(CUT_OFF), [])
        curl("--header", "b3: 1", gateway.url("/later"))
        self.refresh()
        self.assertNotIn("/later", self.text("#traces"))
        self.browser.evaluate("byId('pause').click()")
        self.expect(".span", "/later")
        self.assertEqual(self.text("#paused"), "")

    def test_it_names_the_program_and_the_period_of_each_figure(self):
        gateway = self.start_traced(1)
        self.watch(gateway)
        self.assertRegex(self.browser.evaluate("document.title"), "^gateway · 127")
        # As when the tab was asleep for 20 s.
        self.refresh()
        self.browser.evaluate("for (const sample of samples) sample.clock -= 20")
        curl(*[gateway.url()] * 40)
        self.refresh()
        for selector in "#rate .heading", "#latency .heading", "#lag .heading", "#routes th":
            seconds = int(re.search(r"last (\d+) s", self.text(selector))[1])
            self.assertGreaterEqual(seconds, 20)
        self.assertAlmostEqual(float(self.cell("routes", "Requests/s")), 40 / seconds, delta=0.11)

    def test_selections_and_the_keyboard_survive_an_update(self):
        gateway = self.start_traced(1)
        curl(gateway.url())
        self.watch(gateway)

        def selected_after_an_update(selector):
            self.browser.evaluate(
                f"var text = document.querySelector('{selector}');"
                "while (text.firstChild) text = text.firstChild;"
                "getSelection().setBaseAndExtent(text, 0, text, text.length)")
            if selector == ".id":
                self.browser.wait_for_text("#paused", "paused")
            curl(gateway.url())
            self.refresh()
            return self.browser.evaluate("getSelection().toString()")
        self.assertEqual(selected_after_an_update("#backends tr:last-child td"),
                         self.backends[0].address)
        self.assertEqual(selected_after_an_update('[data-heading="All requests"]'), "3")
        trace_id = self.text(".id")
        self.assertEqual(selected_after_an_update(".id"), trace_id)

        self.browser.evaluate("byId('pause').click(); byId('order').focus()")
        self.browser.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.press("Tab", 9)
        self.press("Tab", 9)
        self.press("Enter", 13, "\r")
        curl(gateway.url("/later"))
        self.refresh()
        self.assertIn("http.status_code: 200", self.text("details[open]:focus-within"))


if __name__ == "__main__":
    main()
