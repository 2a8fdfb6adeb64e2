"""report.py FOLDER: turns the samples on standard input into a table, results.json and chart.svg.

The status is 1 if a target could not be measured. A target that is missed is only shown.
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import chart
from rows import ROWS, Row

CONTENDERS = ("hutch", "qemu", "msb")
COUNTS = {"exits": "VM exits", "user_exits": "Exits to user space", "interrupts": "Interrupts"}

Json = dict[str, Any]


def summarize(records: list[Json]) -> Json:
    """One contender's records for one row. A failure in any round is kept."""
    samples = [record["sample"] for record in records if "sample" in record]
    summary = {"unable": record["unable"] for record in records if "unable" in record}
    if samples:
        values = [sample["value"] for sample in samples]
        summary |= {name: median(sample[name] for sample in samples) for name in samples[0]}
        summary |= {"least": min(values), "most": max(values), "samples": samples}
    return summary


def judge(row: Row, results: dict[str, Json]) -> Json:
    own = results[row.name].get("hutch", {})
    others = [results.get(row.base or row.name, {}).get(name, {}) for name in row.against]
    values = [other["value"] for other in others if "value" in other]
    if row.limit is None:
        return {"verdict": ""}
    if "unable" in own or "value" not in own or (others and not values):
        return {"verdict": "not measured"}
    figure = own["value"] / min(values) if others else own["value"]
    verdict = "met" if figure <= row.limit else "MISSED"
    partial = ", without a peer" if len(values) < len(others) else ""
    return {"figure": figure, "verdict": verdict + partial}


def show_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def show_cell(summary: Json, unit: str) -> str:
    if "value" not in summary:
        return "unable" if summary else "-"
    value, least, most = (show_number(summary[name]) for name in ("value", "least", "most"))
    return f"{value} {unit}" + (f" ({least}-{most})" if least != most else "")


def print_table(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in [lines[0], ["-" * width for width in widths], *lines[1:]]:
        print("| " + " | ".join(map(str.ljust, line, widths)) + " |")
    print()


def print_figures(rows: list[Json]) -> None:
    lines = [["Work", *CONTENDERS, "Figure", "At most", ""]]
    for row in rows:
        unit = " x" if row["against"] else " " + row["unit"]
        lines.append([
            row["title"],
            *(show_cell(row["results"].get(name, {}), row["unit"]) for name in CONTENDERS),
            show_number(row["figure"]) + unit if "figure" in row else "",
            "" if row["limit"] is None else f"{row['limit']}{unit}",
            row["verdict"],
        ])
    print_table(lines)


def print_counts(rows: list[Json]) -> None:
    lines = [["Counts: " + " / ".join(CONTENDERS), *COUNTS.values()]]
    for row in rows:
        summaries = [row["results"].get(name, {}) for name in CONTENDERS]
        cells = [" / ".join(f"{each[count]:,.0f}" if count in each else "-" for each in summaries)
                 for count in COUNTS]
        if any(count in each for count in COUNTS for each in summaries):
            lines.append([row["title"], *cells])
    print_table(lines)


def print_notes(setting: Json, rows: list[Json]) -> None:
    print(f"Medians (least-most) of {setting['rounds']} rounds at scale {setting['scale']:g}.")
    print("; ".join(setting["versions"]))
    if setting["where"] == "rig":
        print("Measured in the rig: only the ratios, counts and sizes mean anything elsewhere.")
    if setting["problem"]:
        print(setting["problem"])
    for row in rows:
        for name, summary in row["results"].items():
            if "unable" in summary:
                print(f"{row['title']}: {name} could not be measured: {summary['unable']}")


def main() -> None:
    setting: Json = {}
    records: dict[str, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
    for line in sys.stdin:
        if line.startswith('{"setting"'):
            setting = json.loads(line)["setting"]
        elif line.startswith('{"row"'):
            record = json.loads(line)
            records[record["row"]][record["contender"]].append(record)
        else:
            print("bench:", line, end="", file=sys.stderr)
    if not setting:
        sys.exit("bench: nothing was measured")

    results = {row.name: {name: summarize(each) for name, each in records[row.name].items()}
               for row in ROWS if row.name in records or row.experiment in setting["experiments"]}
    rows = [row._asdict() | judge(row, results) | {"results": results[row.name]}
            for row in ROWS if row.name in results]
    Path(sys.argv[1], "chart.svg").write_text(chart.draw(rows))
    Path(sys.argv[1], "results.json").write_text(json.dumps({"setting": setting, "rows": rows}, indent=1) + "\n")
    print_figures(rows)
    print_counts(rows)
    print_notes(setting, rows)
    sys.exit(any(row["verdict"] == "not measured" for row in rows))


if __name__ == "__main__":
    main()
