"""Prints the tables of reports/on-card.md from what compare.py wrote: tabulate.py FOLDER/figures.json."""

import json
import sys
from pathlib import Path

MIB = 1 << 20


def beside(real: int, simulated: int) -> str:
    return f"{real / MIB:,.1f} | {'exact' if simulated == real else f'{simulated / real - 1:+.2%}'}"


rows = json.loads(Path(sys.argv[1]).read_text())
print(
    "| Script | Real peak allocated, MiB | memspec | Real peak reserved, MiB | memspec | Outside the allocator, MiB |"
)
print("|---|--:|--:|--:|--:|--:|")
for row in (row for row in rows if not row["real"]["printed"]):
    real, name = row["real"], f"`{row['command']}`" + (f" with `{row['alloc_conf']}`" if row["alloc_conf"] else "")
    peaks = (beside(real[peak], row["simulated"][peak]) for peak in ("peak_allocated", "peak_reserved"))
    print(f"| {name} | {' | '.join(peaks)} | {real['outside'] // MIB} |")
print("\n| Operation | Real rise of the peak, MiB | memspec |\n|---|--:|--:|")
for row in rows:
    for name, size in row["real"]["printed"].items():
        print(f"| {name} | {beside(size, row['simulated']['printed'][name])} |")
