"""Print every benchmark as Markdown, or those named: python -m benchmarks [commands studies ...]"""

import os
import platform
import subprocess
import sys
from importlib import import_module
from pathlib import Path

TOPICS = [
    file.stem
    for file in sorted(Path(__file__).parent.glob("[!_]*.py"))
    if "\ndef run_benchmarks(" in file.read_text("utf-8")
]
SECONDS_PER_UNIT = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


def round_to_three_digits(value):
    return float(f"{value:.3g}")


def format_duration(seconds):
    """Format `seconds` in the largest unit that it exceeds."""
    unit = next((unit for unit, size in SECONDS_PER_UNIT.items() if seconds >= size), "ns")
    return f"{round_to_three_digits(seconds / SECONDS_PER_UNIT[unit]):g} {unit}"


def format_cell(column, value):
    """Format `value`, as a duration if the name of `column` ends in `_s`."""
    if value is None:
        return ""
    return format_duration(value) if column.endswith("_s") else str(value)


def add_speedup(row):
    """Add the ratio of the baseline's duration to the product's, before the note."""
    note = row.pop("note", "")
    row["times faster"] = None
    if row.get("baseline_s"):
        row["times faster"] = f"{round_to_three_digits(row['baseline_s'] / row['ours_s']):,g}"
    row["note"] = note


def print_topic(topic):
    """Run the benchmarks of the module `topic`, and print them as a table."""
    rows = import_module(f"benchmarks.{topic}").run_benchmarks()
    for row in rows:
        if "ours_s" in row:
            add_speedup(row)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    headers = ["its time" if column == "baseline_s" else column.removesuffix("_s") for column in columns]
    print(f"\n## {topic}\n\n| {' | '.join(headers)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(format_cell(column, row.get(column)) for column in columns)} |", flush=True)


if __name__ == "__main__":
    topics = sys.argv[1:] or TOPICS
    if unknown_topics := set(topics) - set(TOPICS):
        sys.exit(f"no benchmark {unknown_topics.pop()}; choose from {', '.join(TOPICS)}")
    if len(topics) == 1:
        print_topic(topics[0])
    else:  # a process for each topic, so that none warms another's caches
        print(
            f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True
        )
        sys.exit(max(subprocess.call([sys.executable, "-m", "benchmarks", topic]) for topic in topics))
