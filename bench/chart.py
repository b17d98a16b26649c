"""Draws the README's chart from docs/performance.md: python3 bench/chart.py > docs/speed.svg"""

import math
from html import escape
from pathlib import Path
from typing import NamedTuple

PERFORMANCE_PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
# Maps the title of a table row to its label in the chart. The chart also shows the worst row.
BAR_LABELS = {
    "1M x 100, independent; estimator, row-major": "1M x 100, independent columns",
    "1M x 100, correlated, raw units; estimator, row-major": "1M x 100, correlated, in raw units",
    "1M x 50 CSV file to the table": "a 1M x 50 CSV file to the table",
    "Firth with all intervals and tests, 20k x 20": "Firth with all intervals, 20k x 20",
    "lasso path, 200k x 50, 66 lambdas": "a lasso path, 200k x 50",
    "L2, sparse text 400k x 50k, C=1": "ridge on sparse text, 400k x 50k",
    "L2 multinomial, Fashion-MNIST, C=1": "ten classes, Fashion-MNIST",
    "Spark, 5M x 50, 5 folds, 10 lambdas": "cross-validation on Spark, 5M x 50",
}
# In pixels. A speed-up of 1 is at ORIGIN_X, and each doubling adds DOUBLING_WIDTH.
WIDTH, ROW_HEIGHT, TOP_MARGIN, ORIGIN_X, DOUBLING_WIDTH = 860, 30, 44, 270, 52


class TableRow(NamedTuple):
    title: str
    time: str
    baseline_name: str
    baseline_time: str
    speed_up: float


def read_rows():
    for line in PERFORMANCE_PAGE.read_text().splitlines():
        match [cell.strip() for cell in line.split("|")[1:-1]]:
            case [title, time, _, name, baseline_time, _, speed_up, _] if speed_up.endswith("x"):
                yield TableRow(title, time, name, baseline_time, float(speed_up[:-1]))


def draw_text(x, y, text, anchor="start", colour="#1f2328"):
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'


def draw_bar(index, label, row):
    y = TOP_MARGIN + index * ROW_HEIGHT
    end_x = ORIGIN_X + DOUBLING_WIDTH * math.log2(row.speed_up)
    colour = "#2a78b5" if end_x > ORIGIN_X else "#c4572b"
    yield draw_text(ORIGIN_X - 24, y + 15, label, "end")
    yield (
        f'<rect x="{min(ORIGIN_X, end_x):.0f}" y="{y}" width="{abs(end_x - ORIGIN_X):.0f}" '
        f'height="20" fill="{colour}"/>'
    )
    baseline_name = row.baseline_name.split(" -")[0]  # without its command-line options
    caption = f"{row.speed_up}x: {row.time}, {baseline_name} {row.baseline_time}"
    yield draw_text(max(ORIGIN_X, end_x) + 8, y + 15, caption)


def draw_chart():
    # The rows of the `spill` group compare oddsfit with itself.
    rows = [row for row in read_rows() if not row.baseline_name.endswith("in memory")]
    bars = {
        label: next(row for row in rows if row.title == title)
        for title, label in BAR_LABELS.items()
    }
    worst_row = min(rows, key=lambda row: row.speed_up)
    bars[f"the worst: {worst_row.title}"] = worst_row
    bottom_y = TOP_MARGIN + ROW_HEIGHT * len(bars)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom_y + 28}" '
        'font-family="sans-serif" font-size="13">'
    )
    yield '<rect width="100%" height="100%" fill="#fff"/>'
    yield draw_text(ORIGIN_X, 22, "Speed-up over the fastest exact baseline (logarithmic scale)")
    for exponent in range(6):
        x = ORIGIN_X + DOUBLING_WIDTH * exponent
        yield f'<path d="M{x} {TOP_MARGIN - 8}V{bottom_y}" stroke="#e4e7eb"/>'
        yield draw_text(x, bottom_y + 16, f"{2**exponent}x", "middle", "#59636e")
    for index, (label, row) in enumerate(bars.items()):
        yield from draw_bar(index, label, row)
    yield "</svg>"


if __name__ == "__main__":
    print(*draw_chart(), sep="\n")
