"""The results as Markdown."""

from benchmarks.results import Results
from benchmarks.rows import MEASURES, Row, figure, rows

BEGIN, END = "<!-- results: begin -->", "<!-- results: end -->"


def verdict(row: Row, *, is_quick: bool) -> str:
    if row.target is None:
        return ""
    if is_quick:
        return "trial size"
    return "met" if row.target.is_met_by(row.value) else "**not met**"


def table(results: Results) -> str:
    lines = ["| Measure | Homeserver | Measured | Target | Verdict |", "|---|---|---|---|---|"]
    for name, homeserver, row in rows(results):
        measured = f"{figure(row.value)}{row.unit}" + (f" ({row.detail})" if row.detail else "")
        target = f"{row.target.relation} {row.target.bound:g}{row.unit}" if row.target else ""
        judged = verdict(row, is_quick=results[name]["is_quick"])
        lines.append(f"| {row.title} | {homeserver} | {measured} | {target} | {judged} |")
    return "\n".join(lines)


def section(results: Results, chart: str) -> str:
    machines = sorted({entry["machine"] for entry in results.values()})
    parts = [f"Measured on {'; '.join(machines)}.", table(results)]
    if missing := [f"`{name}`" for name in MEASURES if name not in results]:
        parts.append(f"Not measured: {', '.join(missing)}.")
    return "\n\n".join([*parts, f"![Charts of the figures above]({chart})"])


def fill(page: str, content: str) -> str:
    """Replace what stands between the page's two marks."""
    return f"{page[: page.index(BEGIN)]}{BEGIN}\n\n{content}\n\n{page[page.index(END) :]}"
