"""The admin page in Chromium. With $SCREENSHOTS set to a folder, it leaves pictures there."""

import json
import os
import re
from pathlib import Path

from browser import Browser
from observed import HOSTILE, HOSTILE_LABEL, ObservedTest, admin_url, read_stats
from peers import Peer, curl, main, program, wait_for

# What a page can send without a preflight, then with one.
ATTEMPTS = """(async url => {
  const outcome = options => fetch(url, options).then(() => "sent", () => "blocked");
  const outcomes = [await outcome({method: "POST", mode: "no-cors", headers: {"Oklo-Admin": "1"}}),
                    await outcome({method: "POST", headers: {"Oklo-Admin": "1"}})];
  document.body.innerHTML = `<form method="post" action="${url}"></form>`;
  setTimeout(() => document.forms[0].submit());
  return outcomes;
})(%s)"""


class AdminPageTest(ObservedTest):
    def open(self, url):
        self.browser = Browser(self.folder)
        self.addCleanup(self.browser.close)
        self.browser.open_tab()
        self.browser.call("Page.navigate", url=url)

    def load(self, url, sockets):
        command = (program("httpbench"), "--sockets", sockets, "--requests", 100_000, url)
        self.addCleanup(Peer(command, self.folder).kill)

    def trace_a_retry(self, gateway, target):
        def attempt():
            curl("--header", "b3: 1", "--request-target", target, *[gateway.url()] * 8)
            return b'"error"' in curl(admin_url(gateway) + "/traces.json")
        wait_for("a call to the dead backend", attempt)

    def photograph(self, folder):
        self.browser.wait_for_text("#rate", "last 30 s")
        self.browser.photograph(Path(folder, "admin"), 1180, 760)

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
        gateway = self.start_gateway("gone.sock")
        self.trace_a_retry(gateway, "/sleep/15")
        self.load(gateway.url("/sleep/20"), 20)
        self.load(gateway.url("/sleep/90"), 5)
        self.open(admin_url(gateway))
        self.browser.wait_for_text("#rate output", r"^[1-9]")
        self.browser.wait_for_text("#latency output", r"^[1-9][\d.]* m?s")
        self.browser.wait_for_text("#lag output", r"^\d")
        self.browser.wait_for_text("#connections output", r"^25open")
        self.browser.wait_for_text("#backends tr", f"{self.backends[0].address} ● up")
        self.browser.wait_for_text("#routes tr", r"^/\*[1-9]")
        self.browser.wait_for_text("#backends tr", "unix:gone.sock ● (dead|on trial)")
        self.browser.evaluate("byId('order').value = 'With errors'; drawTraces()")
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
        self.browser.evaluate("byId('order').value = 'With errors'; drawTraces()")
        self.browser.wait_for_text(".span", re.escape(HOSTILE.replace("\udcff", "%FF")))
        self.assertIn('/sleep/"<img/src=x>',
                      self.browser.evaluate("document.querySelector('.span').title"))
        # Every field of a span, and ids that form a circle.
        span = {"traceId": HOSTILE_LABEL, "id": "1", "parentId": "1", "name": HOSTILE_LABEL,
                "timestamp": 1, "duration": 2, "tags": {"error": HOSTILE_LABEL},
                "localEndpoint": {"serviceName": HOSTILE_LABEL},
                "remoteEndpoint": {"serviceName": HOSTILE_LABEL},
                "annotations": [{"timestamp": 2, "value": HOSTILE_LABEL}]}
        shown, images = self.browser.evaluate(
            f"spans = [{json.dumps(span)}]; drawTraces();"
            "[byId('traces').textContent, document.images.length]")
        self.assertEqual((shown.count(HOSTILE_LABEL), images), (6, 0))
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


if __name__ == "__main__":
    main()
