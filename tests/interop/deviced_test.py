"""The example daemon, in Chromium and with curl. $SCREENSHOTS may name a folder for pictures."""

import http.client
import json
import os
import signal
from pathlib import Path

from browser import Browser
from peers import HERE, HOST, PATIENCE, PeerTest, curl, main, noise, program, run, wait_for

WWW = HERE.parents[1] / "docs/examples/deviced/www"
PASSWORD = "open sesame & é"
PRIVATE = ["/index.html", "/app.js", "/api/settings", "/api/live", "/absent"]
PART = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
END = b"\r\n--b--\r\n"

# Another port is the same site, so the browser sends the cookie with all of these.
TRESPASS = """(async address => {
  const credentials = "include", body = new URLSearchParams("name=stolen&brightness=1");
  const outcome = (path, options) => fetch(`http://${address}${path}`, {credentials, ...options})
    .then(() => "let in", () => "refused");
  const opened = source => new Promise(resolve => {
    source.onopen = () => resolve("let in");
    source.onerror = () => resolve("refused");
  });
  await outcome("/api/settings", {method: "POST", mode: "no-cors", body});
  return [await outcome("/api/settings"), await outcome("/api/settings", {method: "PUT", body}),
          await opened(new WebSocket(`ws://${address}/api/live`))];
})("%s")"""


class DevicedTest(PeerTest):
    def setUp(self):
        super().setUp()
        self.write("password", PASSWORD + "\n")
        self.jar = self.folder / "cookies"
        self.launch()

    def launch(self):
        self.daemon = self.start(program("deviced"), WWW, 0)
        self.addCleanup(self.require_clean_exit, self.daemon)

    def ask(self, path, *arguments):
        said = curl("--cookie", self.jar, "--cookie-jar", self.jar, "--write-out", "%{http_code}",
                    "--path-as-is", *arguments, self.daemon.url(path))
        return int(said[-3:]), said[:-3]

    def log_in(self, password=PASSWORD):
        return self.ask("/login", "--data-urlencode", f"password={password}")[0]

    def settings(self):
        return json.loads(self.ask("/api/settings")[1])

    def begin_upload(self, image):
        """Sends all but the end of the form."""
        connection = http.client.HTTPConnection(HOST, self.daemon.port, timeout=PATIENCE)
        self.addCleanup(connection.close)
        connection.request("PUT", "/api/firmware", PART + image, {
            "Cookie": "session=" + self.jar.read_text().split()[-1],
            "Content-Type": "multipart/form-data; boundary=b",
            "Content-Length": str(len(PART + image + END))})
        wait_for("the draft", (self.folder / "firmware.part").exists)
        return connection

    def wait_for_log(self, text):
        wait_for(f"{text} in the log", lambda: text in (self.folder / "access.log").read_text())

    def submit(self, form, **values):
        self.browser.evaluate(f"""{{
            const form = document.querySelector({json.dumps(form)});
            for (const [name, value] of Object.entries({json.dumps(values)}))
                form.elements[name].value = value;
            setTimeout(() => form.requestSubmit()); }}""")

    def photograph(self, name):
        if folder := os.environ.get("SCREENSHOTS"):
            self.browser.photograph(Path(folder, name), 720, 540)

    def visit(self, server, selector, pattern):
        tab = self.browser.open_tab()
        self.browser.call("Page.navigate", url=server.url())
        self.browser.wait_for_text(selector, pattern)
        return tab

    def test_a_visit_in_chromium(self):
        browser = self.browser = Browser(self.folder)
        self.addCleanup(browser.close)
        first = self.visit(self.daemon, "button", "Log in")
        self.assertEqual(browser.evaluate("fetch('/api/settings').then(r => r.status)"), 401)
        self.submit("form", password="wrong")
        browser.wait_for_text("#wrong:target", "wrong")
        self.photograph("login")
        browser.errors.clear()
        self.submit("form", password=PASSWORD)
        browser.wait_for_text("#state", "live")
        (cookie,) = browser.call("Network.getCookies")["cookies"]
        self.assertEqual((cookie["httpOnly"], cookie["sameSite"]), (True, "Strict"))
        self.assertRegex(cookie["value"], "^[0-9a-f]{32}$")

        self.visit(self.daemon, "#state", "live")
        self.submit("#settings", name='<b>Hall</b> & "é"', brightness=80)
        browser.choose_file("[type=file]", self.write("new; 固件.bin", noise(3_000_000)))
        self.submit("#firmware")
        browser.wait_for_text("#firmware output", "Done")
        self.assert_same_bytes((self.folder / "firmware").read_bytes(), noise(3_000_000))
        self.photograph("deviced")
        browser.session = first
        browser.wait_for_text("#title", '^<b>Hall</b> & "é"$')
        browser.wait_for_text("#stored", "3,000,000 bytes")
        self.assertEqual(browser.errors, [])

        self.visit(self.start_program("demo-server"), "body", "Hello World")
        self.assertEqual(browser.evaluate(TRESPASS % self.daemon.address), ["refused"] * 3)
        self.wait_for_log('"GET /api/live" 403')
        self.assertNotIn("stolen", (self.folder / "settings").read_text())

        self.visit(self.daemon, "#state", "live")
        browser.evaluate("document.getElementById('logout').click()")
        browser.session = first
        browser.wait_for_text("button", "Log in")
        self.submit("form", password=PASSWORD)
        browser.wait_for_text("#state", "live")
        browser.evaluate("""new Promise(resolve => {
            const socket = new WebSocket(`ws://${location.host}/api/live`);
            ending = new Promise(end => socket.onclose = e => end([e.code, e.wasClean]));
            socket.onopen = resolve; })""")
        self.assertEqual(self.daemon.stop(), 0)
        self.assertEqual(browser.evaluate("ending"), [1001, True])
        browser.wait_for_text("#state", "offline")

    def test_nothing_is_served_without_a_login(self):
        self.assertEqual([self.log_in(guess) for guess in ("", PASSWORD[:-1])], [403, 403])
        for path in PRIVATE:
            for cookie in ("session=", "session=" + "0" * 32):
                self.assertEqual(self.ask(path, "--header", f"Cookie: {cookie}")[0], 401, path)
        for path in ("/login/../app.js", "//app.js", "/%61pp.js", "/login%2f..%2fapp.js"):
            self.assertIn(self.ask(path)[0], (400, 401), path)
        self.assertEqual(self.ask("/api/firmware", "-XPUT", "--form", "a=b")[0], 401)
        self.assertEqual(self.log_in(), 303)
        self.assertEqual(self.ask("/app.js"), (200, (WWW / "app.js").read_bytes()))
        self.assertEqual(self.ask("/api/session", "-XDELETE")[0], 204)
        self.assertEqual(self.ask("/app.js")[0], 401)

    def test_settings_are_checked_and_outlast_a_restart(self):
        self.log_in()
        for form, status in [("name=" + "%0A" * 63 + "&brightness=100", 200), ("name=a", 400),
                             ("name=a&brightness=101", 400), ("name=&brightness=1", 400),
                             ("name=" + "a" * 64 + "&brightness=1", 400)]:
            self.assertEqual(self.ask("/api/settings", "-XPUT", "--data", form)[0], status, form)
        self.assertEqual(self.daemon.stop(), 0)
        self.launch()
        self.log_in()
        self.assertEqual(self.settings(), {"name": "\n" * 63, "brightness": 100, "firmware": 0})

    def test_firmware_is_replaced_only_when_whole_even_during_a_stop(self):
        firmware = self.write("firmware", "old")
        self.log_in()
        for wrong in (["--data", "a=b"], ["--form", "a="], ["--form", "a=1", "--form", "b=2"]):
            self.assertEqual(self.ask("/api/firmware", "-XPUT", *wrong)[0], 400, wrong)
        upload = self.begin_upload(noise(100_000))
        self.assertEqual(self.ask("/api/firmware", "-XPUT", "--form", "a=b")[0], 409)
        upload.close()
        wait_for("the draft to go", lambda: not (self.folder / "firmware.part").exists())
        self.assertEqual(firmware.read_bytes(), b"old")

        upload = self.begin_upload(noise(100_000))
        self.daemon.process.terminate()
        wait_for("the port to close", lambda: not self.daemon.is_listening())
        upload.send(END)
        self.assertEqual(upload.getresponse().status, 204)
        self.assert_same_bytes(firmware.read_bytes(), noise(100_000))
        upload.close()
        self.assertEqual(self.daemon.process.wait(PATIENCE), 0)

    def test_a_reload_takes_all_or_nothing(self):
        self.log_in()
        self.write("settings", "name=Cellar&brightness=7\n")
        self.write("password", "\n")
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_for("a complaint", lambda: "deviced: password: " in self.daemon.log())
        self.assertEqual(self.settings()["brightness"], 50)
        run("sh", "-c", 'cd "$0" && exec "$@"', self.folder, program("deviced"), WWW, 0, status=1)

        self.write("password", "new")
        (self.folder / "access.log").rename(self.folder / "access.log.1")
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_for("the session to end", lambda: self.ask("/api/settings")[0] == 401)
        self.assertEqual([self.log_in(), self.log_in("new")], [403, 303])
        self.assertEqual(self.settings()["name"], "Cellar")
        self.wait_for_log('"POST /login" 403')

    def test_each_request_is_one_line_of_the_log(self):
        for target in ('/a"b\\', "/\u202e%0A", "/\x1b[2J", "/" + "x" * 5000):
            self.ask("/", "--request-target", target)
        self.assertEqual(self.daemon.stop(), 0)
        lines = (self.folder / "access.log").read_text().splitlines()
        self.assertEqual(len(lines), 4)
        for line in lines:
            self.assertRegex(line, r'^\S+Z 127\.0\.0\.1:\d+ "([^"\\]|\\.){,300}" 40[01] [^"]+$')
            self.assertTrue(line.isprintable(), line)


if __name__ == "__main__":
    main()
