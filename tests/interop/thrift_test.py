"""The Thrift client and server, each against Apache Thrift's Python library and generated code."""

import importlib
import importlib.util
import os
import sys
import threading

from peers import HERE, HOST, PATIENCE, PeerTest, curl, free_port, main, program, run, wait_for

# Debian's python3-thrift is installed for Debian's Python alone.
SYSTEM_PYTHON = "/usr/bin/python3"
if not importlib.util.find_spec("thrift") and sys.executable != SYSTEM_PYTHON:
    os.execv(SYSTEM_PYTHON, [SYSTEM_PYTHON, *sys.argv])

from thrift import Thrift, TSerialization  # noqa: E402
from thrift.protocol import TBinaryProtocol, THeaderProtocol  # noqa: E402
from thrift.server import TServer  # noqa: E402
from thrift.transport import THeaderTransport, TSocket, TTransport  # noqa: E402

DRIVER = program("../tests/interop/thrift_driver")
TRACED_DRIVER = program("../tests/interop/traced_thrift_driver")
TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4700", "00000000000000c1"


def hexadecimal(struct):
    return TSerialization.serialize(struct).hex()


class Handler:
    def __init__(self, refusal):
        self.refusal = refusal
        self.notes = []

    def echo(self, text):
        if text == "refuse":
            raise self.refusal("as asked")
        if text == "fail":
            raise Thrift.TApplicationException(Thrift.TApplicationException.INTERNAL_ERROR, "oops")
        return text

    def note(self, text):
        self.notes.append(text)


class ThriftTest(PeerTest):
    def setUp(self):
        super().setUp()
        run("thrift", "--gen", "py", "-out", self.folder, HERE / "echo.thrift")
        sys.path.insert(0, str(self.folder))
        self.echo = importlib.import_module("echo.Echo")
        self.handler = Handler(self.echo.Refusal)

    def start_python_server(self, strict):
        protocol = TBinaryProtocol.TBinaryProtocolFactory(strictRead=True, strictWrite=strict)
        return self.serve(TTransport.TFramedTransportFactory(), protocol)

    def serve(self, framing, protocol):
        port = free_port()
        listener = TSocket.TServerSocket(HOST, port)
        server = TServer.TThreadedServer(self.echo.Processor(self.handler), listener, framing,
                                         protocol, daemon=True)
        listener.listen()
        listener.listen = lambda: None  # It is listening before the thread starts.
        threading.Thread(target=server.serve, daemon=True).start()
        return port

    def connect(self, server):
        socket = TSocket.TSocket(HOST, server.port)
        socket.setTimeout(PATIENCE * 1000)
        socket.open()
        self.addCleanup(socket.close)
        return socket

    def connect_header_client(self, server, *subprotocol):
        """It takes no reply but one with a header."""
        protocol = THeaderProtocol.THeaderProtocol(
            self.connect(server), [THeaderTransport.THeaderClientType.HEADERS], *subprotocol)
        return self.echo.Client(protocol), protocol

    def connect_python_client(self, server, strict):
        transport = TTransport.TFramedTransport(self.connect(server))
        return self.echo.Client(
            TBinaryProtocol.TBinaryProtocol(transport, strictRead=True, strictWrite=strict))

    def test_our_client(self):
        echo = self.echo
        texts = ["", "h\u00e9llo", "x" * 50_000, *map(str, range(50))]
        exchanges = [
            (f"note={hexadecimal(echo.note_args('a note'))}", "sent"),
            (f"echo={hexadecimal(echo.echo_args('refuse'))}",
             hexadecimal(echo.echo_result(refusal=echo.Refusal("as asked")))),
            (f"echo={hexadecimal(echo.echo_args('fail'))}", "exception 6: oops"),
            ("unknown=00", "exception 1: Unknown function unknown"),
            *((f"echo={hexadecimal(echo.echo_args(text))}", hexadecimal(echo.echo_result(text)))
              for text in texts),
        ]
        for strict, depth in [(True, 1), (True, 16), (False, 16)]:
            with self.subTest(strict=strict, depth=depth):
                self.handler.notes.clear()
                port = self.start_python_server(strict)
                said = run(DRIVER, port, depth, *(call for call, _ in exchanges)).stdout.decode()
                self.assertEqual(said.splitlines(), [result for _, result in exchanges])
                self.assertEqual(wait_for("the note", lambda: self.handler.notes), ["a note"])

    def test_our_server(self):
        for strict in (True, False):
            with self.subTest(strict=strict):
                server = self.start(DRIVER, "serve")
                client = self.connect_python_client(server, strict)
                for text in ["", "h\u00e9llo", "x" * 5_000_000]:
                    self.assertTrue(client.echo(text) == text)
                client.note("a note")
                self.assertEqual(client.noted(), "a note")
                with self.assertRaises(Thrift.TApplicationException) as caught:
                    client.missing()
                self.assertEqual((caught.exception.type, caught.exception.message),
                                 (Thrift.TApplicationException.UNKNOWN_METHOD, "No such method"))
                for number in range(200):
                    client.send_echo(str(number))
                self.assertEqual([client.recv_echo() for _ in range(200)],
                                 [str(number) for number in range(200)])
                self.require_clean_exit(server)

    def test_a_oneway_method_sent_as_a_call_gets_no_reply(self):
        client = self.connect_python_client(self.start(DRIVER, "serve"), True)
        protocol = client._oprot
        protocol.writeMessageBegin("note", Thrift.TMessageType.CALL, 0)
        self.echo.note_args("a note").write(protocol)
        protocol.trans.flush()
        self.assertEqual(client.noted(), "a note")

    def test_our_header_client(self):
        protocols = []

        class Factory(THeaderProtocol.THeaderProtocolFactory):
            def getProtocol(self, trans):
                protocols.append(super().getProtocol(trans))
                protocols[-1].set_header(b"from", b"python")
                return protocols[-1]

        port = self.serve(TTransport.TBufferedTransportFactory(), Factory())
        front = self.start(TRACED_DRIVER, "-", port)
        state = "a=" + "x" * 200  # Its size takes two bytes.
        self.assertEqual(curl("-H", f"traceparent: 00-{TRACE}-{CALLER}-01",
                              "-H", f"tracestate: {state}", front.url("/echo")), b"hello")
        headers = {name.decode(): value.decode()
                   for name, value in protocols[0].get_headers().items()}
        self.assertIn(int(headers.pop("client_timeout")), range(1, 20001))
        span = headers["X-B3-SpanId"]
        self.assertEqual(len({span, CALLER, headers.pop("X-B3-ParentSpanId")}), 3)
        self.assertEqual(headers, {"traceparent": f"00-{TRACE}-{span}-01", "tracestate": state,
                                   "X-B3-TraceId": TRACE, "X-B3-SpanId": span, "X-B3-Sampled": "1"})
        self.require_clean_exit(front)

    def test_our_server_reads_the_trace_and_the_deadline(self):
        server = self.start(TRACED_DRIVER, "-")
        client, protocol = self.connect_header_client(server)
        for headers in [{"traceparent": f"00-{TRACE}-{CALLER}-01"}, {"b3": f"{TRACE}-{CALLER}"},
                        {"x-b3-traceid": TRACE, "x-b3-spanid": CALLER}]:
            for name, value in {"long": "x" * 20000, "client_timeout": "25000", **headers}.items():
                protocol.set_header(name.encode(), value.encode())
            trace, caller, time_left = client.echo("").split()
            self.assertEqual((trace, caller), (TRACE, CALLER))
            self.assertIn(int(time_left), range(1, 25001))
        for untraced in (client, self.connect_python_client(server, True)):
            self.assertEqual(untraced.echo("").split()[1], "0" * 16)
        self.require_clean_exit(server)

    def test_our_server_says_what_it_does_not_support(self):
        server = self.start(DRIVER, "serve")
        zipped, protocol = self.connect_header_client(server)
        protocol.add_transform(THeaderTransport.THeaderTransformID.ZLIB)
        compact, _ = self.connect_header_client(
            server, THeaderTransport.THeaderSubprotocolID.COMPACT)
        for client, kind in [(zipped, Thrift.TApplicationException.INVALID_TRANSFORM),
                             (compact, Thrift.TApplicationException.INVALID_PROTOCOL)]:
            with self.assertRaises(Thrift.TApplicationException) as caught:
                client.echo("text")
            self.assertEqual(caught.exception.type, kind)
        text = "x" * 5_000_000
        self.assertTrue(self.connect_header_client(server)[0].echo(text) == text)


if __name__ == "__main__":
    main()
