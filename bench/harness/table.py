"""Results as a Markdown table, padded so that it also reads well in a terminal."""

from .model import Table
from .results import Line, Result, Spread

HEADINGS: dict[Table, list[str]] = {
    "peers": ["Row", "Candidate", "Median", "Range", "oklo's lead", "Range", "Target", "Met"],
    "scaling": ["Row", "Size", "Median", "Range", "Growth", "Range", "Limit", "Within"],
    "budgets": ["Row", "", "Figure", "", "", "", "Target", "Met", "Budget", "Within"],
}


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def times(ratio: float) -> str:
    return f"{ratio:.3f}" if 0.9 <= ratio < 1.1 else number(ratio)


def verdict(line: Line) -> str:
    if line.is_met is None:
        return line.note.replace("|", "/")
    return ("yes" if line.is_met else "NO") + (", not in all rounds" if line.is_close else "")


def cells(line: Line, unit: str) -> list[str]:
    def varies(spread: Spread) -> bool:
        return spread.lowest != spread.highest

    figure, ratio = line.figure, line.ratio
    return [line.candidate,
            f"{number(figure.median)} {unit}" if figure else "",
            f"{number(figure.lowest)}–{number(figure.highest)}"
            if figure and varies(figure) else "",
            f"{times(ratio.median)}×" if ratio else "",
            f"{times(ratio.lowest)}–{times(ratio.highest)}" if ratio and varies(ratio) else "",
            line.target, verdict(line)]


def markdown(table: Table, results: list[Result]) -> str:
    grid = [HEADINGS[table]]
    for result in results:
        for index, line in enumerate(result.lines()):
            label = "" if index else f"`{result.row.name}` {result.row.title}"
            grid.append([label, *cells(line, result.row.unit)])
            if table == "budgets":
                grid[-1] += [f"≤ {result.budget:,g}", "yes" if result.is_within_budget() else "NO"]
    shown = [index for index, heading in enumerate(grid[0]) if heading]
    widths = {index: max(len(row[index]) for row in grid) for index in shown}
    widths[shown[-1]] = len(grid[0][-1])  # A long reason need not widen every line.
    grid.insert(1, ["-" * widths.get(index, 0) for index in range(len(grid[0]))])
    return "".join(f"| {' | '.join(row[index].ljust(widths[index]) for index in shown)} |\n"
                   for row in grid)
