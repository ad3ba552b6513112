"""The client: with the server in one thread, and alone against the floor's server."""

import json
from collections.abc import Callable

from ..harness import servers
from ..harness.model import FLOOR, OKLO, Context, Failure, Measure, Row
from ..harness.process import LOAD_CORE, Command, installed, run, seconds_each

SOCKETS = 100


def httpbench(context: Context, requests: int, *more: str,
              sockets: int = SOCKETS, under: Command = ()) -> tuple[float, float]:
    """Its rate and its CPU time."""
    output, cpu = run([*under, context.program("httpbench"), "--json", "--requests", requests,
                       "--sockets", sockets, *more])
    result = json.loads(output)
    if result["errors"] or result["requests"] != requests:
        raise Failure(f"httpbench said {output}")
    return result["requests_per_second"], cpu


def floor_million(context: Context) -> float:
    return 1 / seconds_each([context.program("floor-million"), context.count(1_000_000), SOCKETS])


def node_million(context: Context) -> float:
    """A fifth of the requests take it about as long."""
    return 1 / seconds_each([installed("node"), servers.PEERS / "node" / "million.js",
                             context.count(200_000), SOCKETS])


def h2load(context: Context, url: str, requests: int) -> float:
    output, cpu = run([installed("h2load"), "--h1", "-n", requests, "-c", SOCKETS, url])
    if f"status codes: {requests} 2xx" not in output:
        raise Failure(f"h2load said {output[-600:]}")
    return cpu


def libcurl(context: Context, url: str, requests: int) -> float:
    return run([context.program("libcurl-client"), url, requests, SOCKETS])[1]


def client_cpu(client: Callable[[Context, str, int], float]) -> Measure:
    def measure(context: Context) -> float:
        requests = max(SOCKETS, context.count(200_000))
        with servers.serving(context, servers.floor, cores=LOAD_CORE) as server:
            return client(context, f"http://127.0.0.1:{server.port}/", requests) / requests * 1e6
    return measure


ROWS = [
    Row("million", "A million requests, client and server in one thread", "req/s",
        {OKLO: lambda context: httpbench(context, context.count(1_000_000))[0],
         FLOOR: floor_million, "Node": node_million},
        lead={FLOOR: 0.93, "Node": 3.2}, is_rate=True),
    Row("client", "Client CPU per request, 100 connections", "µs",
        {OKLO: client_cpu(lambda context, url, requests: httpbench(context, requests, url)[1]),
         "h2load": client_cpu(h2load), "libcurl": client_cpu(libcurl)},
        lead={"h2load": 1, "libcurl": 2}),
]
