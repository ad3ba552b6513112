"""Traces through gateway and demo-server, as real Jaeger shows them."""

import json
import socket
import threading
from ipaddress import IPv4Address
from itertools import takewhile

from peers import HOST, PATIENCE, PeerTest, curl, free_port, main, program, run, wait_for

# Every port that it opens. Each defaults to all interfaces.
PORT_OPTIONS = [
    "admin.http.host-port", "collector.grpc-server.host-port", "collector.http-server.host-port",
    "collector.zipkin.host-port", "http-server.host-port", "query.grpc-server.host-port",
    "query.http-server.host-port", "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port", "processor.zipkin-compact.server-host-port",
]
TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4700", "00000000000000c1"


def tags(span):
    return {tag["key"]: tag["value"] for tag in span["tags"]}


def parents(span):
    return [link["spanID"] for link in span["references"] if link["refType"] == "CHILD_OF"]


def peer(span):
    """Jaeger keeps an IPv4 address as a number."""
    return f"{IPv4Address(tags(span)['peer.ipv4'])}:{tags(span)['peer.port']}"


def read_head(connection):
    with connection.makefile("rb") as stream:
        return b"".join(takewhile(bytes.strip, stream)) + b"\r\n"


def drop_once_then_relay(listener, port):
    """Hang up on the first request, and pass the second to `port`."""
    with listener.accept()[0] as first:
        read_head(first)
    with listener.accept()[0] as second, socket.create_connection((HOST, port)) as server:
        server.sendall(read_head(second))
        server.shutdown(socket.SHUT_WR)
        second.sendall(server.makefile("rb").read())


class JaegerTest(PeerTest):
    def start_jaeger(self):
        numbers = set()
        while len(numbers) < len(PORT_OPTIONS):
            numbers.add(free_port())
        ports = dict(zip(PORT_OPTIONS, numbers))
        self.jaeger = self.start(
            "jaeger-all-in-one", *(f"--{name}={HOST}:{port}" for name, port in ports.items()),
            f"--reporter.grpc.host-port={HOST}:{ports['collector.grpc-server.host-port']}",
            port=ports["query.http-server.host-port"])
        self.addCleanup(self.jaeger.kill)
        zipkin = f"{HOST}:{ports['collector.zipkin.host-port']}"
        wait_for("Jaeger's Zipkin port", lambda: zipkin in self.jaeger_sockets())
        self.assertEqual([name for name in self.jaeger_sockets() if not name.startswith(HOST)], [])
        return f"http://{zipkin}"

    def jaeger_sockets(self):
        lines = run("ss", "--no-header", "-tulnp").stdout.decode().splitlines()
        return [line.split()[4] for line in lines if f"pid={self.jaeger.process.pid}," in line]

    def await_trace(self, path, count):
        """The spans of the only trace at `path`, each with the name of its service."""
        def ask():
            found = json.loads(curl(self.jaeger.url(path)))["data"]
            return found if found and len(found[0]["spans"]) >= count else None
        [trace] = wait_for(f"{count} spans in Jaeger", ask)
        self.assertEqual(len(trace["spans"]), count)
        return [{**span, "service": trace["processes"][span["processID"]]["serviceName"]}
                for span in trace["spans"]]

    def only(self, spans, **wanted):
        [span] = [span for span in spans if wanted.items() <= {**span, **tags(span)}.items()]
        return span

    def test_a_request_with_one_retry_is_one_trace_with_the_right_parents(self):
        zipkin = self.start_jaeger()
        # It samples nothing itself, so its span is there only if the gateway's decision arrives.
        server = self.start_program("demo-server", "--zipkin", zipkin, "--sample", 0)
        listener = self.enterContext(socket.create_server((HOST, 0)))
        listener.settimeout(PATIENCE)
        threading.Thread(target=drop_once_then_relay, args=(listener, server.port),
                         daemon=True).start()
        backend = f"{HOST}:{listener.getsockname()[1]}"
        gateway = self.start_program("gateway", "--backend", backend, "--zipkin", zipkin)
        self.assertEqual(curl(gateway.url("/sleep/20")), b"slept 20\n")

        spans = self.await_trace("/api/traces?service=gateway", 4)
        root = self.only(spans, service="gateway", operationName="GET /*")
        failed = self.only(spans, error=True)
        retry = self.only(spans, retries="1")
        served = self.only(spans, service="demo-server", operationName="GET /sleep/:number")
        in_order = [root, failed, retry, served]
        self.assertEqual([parents(span) for span in in_order],
                         [[], [root["spanID"]], [root["spanID"]], [retry["spanID"]]])
        self.assertEqual([tags(span)["span.kind"] for span in in_order],
                         ["server", "client", "client", "server"])
        self.assertEqual(peer(retry), backend)
        self.assertEqual(retry["logs"][0]["fields"][0]["value"], "retry")
        self.assertEqual([span["warnings"] for span in spans], [None] * 4)
        self.assertLess(failed["startTime"], retry["startTime"])
        self.assertGreaterEqual(root["duration"], retry["duration"])
        self.assertGreaterEqual(retry["duration"], 20000)

    def test_one_trace_goes_from_http_through_a_thrift_call(self):
        zipkin = self.start_jaeger()
        driver = program("../tests/interop/traced_thrift_driver")
        back = self.start(driver, zipkin)
        front = self.start(driver, zipkin, back.port)
        trace, caller, time_left = curl(front.url("/echo")).decode().split()
        self.assertIn(int(time_left), range(1, 20001))

        spans = self.await_trace(f"/api/traces/{trace}", 3)
        root = self.only(spans, service="front", operationName="GET /echo")
        call = self.only(spans, service="front", operationName="echo", spanID=caller)
        served = self.only(spans, service="back", operationName="echo")
        self.assertEqual([(tags(span)["span.kind"], parents(span), span["warnings"])
                          for span in (root, call, served)],
                         [("server", [], None), ("client", [root["spanID"]], None),
                          ("server", [caller], None)])
        self.assertEqual(peer(call), back.address)
        self.assertEqual([front.stop(), back.stop()], [0, 0])

    def test_callers_traces_are_joined_and_flushed_at_exit_with_their_text_intact(self):
        options = ["--zipkin", self.start_jaeger() + "/api/v2/spans", "--sample", 0]
        server = self.start_program("demo-server", "--threads", 2, *options)
        gateway = self.start_program("gateway", "--backend", server.address, *options)
        callers = {
            TRACE[:-1] + "1": "traceparent: 00-%s-%s-01\r\n",
            TRACE[:-1] + "2": "b3: %s-%s-d\r\n",
            TRACE[16:]: "X-B3-TraceId: %s\r\nX-B3-SpanId: %s\r\nX-B3-Sampled: true\r\n",
        }
        for trace, fields in callers.items():
            with socket.create_connection((HOST, gateway.port), PATIENCE) as connection:
                connection.sendall(b'GET /"\\<b>%ff HTTP/1.1\r\nHost: test\r\n' +
                                   (fields % (trace, CALLER) + "\r\n").encode())
                self.assertIn(b" 404 ", read_head(connection))
        self.assertEqual([gateway.stop(), server.stop()], [0, 0])

        for trace in callers:
            parent = CALLER
            spans = self.await_trace(f"/api/traces/{trace}", 3)
            for service in ["gateway", "gateway", "demo-server"]:
                [child] = [span for span in spans if parents(span) == [parent]]
                self.assertEqual(child["service"], service)
                self.assertEqual(tags(child)["http.path"], '/"\\<b>%ff')
                parent = child["spanID"]


if __name__ == "__main__":
    main()
