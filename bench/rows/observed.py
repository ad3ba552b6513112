"""What statistics and tracing cost. With an admin port, demo-server has both, sampling 0.1%."""

from ..harness.counts import server_counts
from ..harness.load import server_cpu
from ..harness.model import OKLO, Context, Measure, Row, scaling
from ..harness.process import Command, seconds_each
from ..harness.requests import Traffic, head
from ..harness.servers import oklo

PLAIN = "oklo, with neither"


def observed(context: Context, port: int) -> Command:
    return [*oklo(context, port), "--admin-port", 0]


def added_instructions(context: Context) -> float:
    """With one request a turn, so that it bears all of the loop's figures too."""
    more, less = (server_counts(context, server, head()) for server in (observed, oklo))
    return more.instructions - less.instructions


def registry(workload: str, series: int, unit: float) -> Measure:
    return lambda context: seconds_each(
        [context.program("stats"), workload, series, context.seconds(0.2)]) / unit


ROWS = [
    Row("observed", "Server CPU per request, with statistics and tracing at 0.1%", "ns",
        {OKLO: server_cpu(observed, Traffic(), unit=1e-9),
         PLAIN: server_cpu(oklo, Traffic(), unit=1e-9)}, lead={PLAIN: 1 / 1.03}, is_close=True),
    Row("observed-instructions", "Server instructions added by statistics and tracing", "instr.",
        {OKLO: added_instructions}, bound=690, tables=("budgets",), is_exact=True),
    scaling("stats-record", "Series, recording in each", "ns", [20, 200],
            lambda series: registry("record", series, 1e-9), is_flat=True),
    scaling("stats-scrape", "Series, all written for Prometheus", "µs", [20, 200, 2000],
            lambda series: registry("scrape", series, 1e-6)),
]
