"""Draws a race's results as an SVG chart that reads on light pages and on dark ones."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

from suite import existing_path

COLOURS = {
    "qrt": "#e8710a",
    "OpenVINO": "#3d85c6",
    "ONNX Runtime": "#45a29e",
    "LiteRT": "#9a7fd1",
    "ncnn": "#8b949e",
}
INK = "#768390"  # Mid grey: there is no background.
TITLES = {
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "densenet121": "DenseNet-121",
    "inceptionv3": "Inception-v3",
    "efficientnet_b0": "EfficientNet-B0",
    "minilm": "MiniLM",
}
WIDTH, HEIGHT, MARGIN = 800, 280, 28
TOP, FLOOR = 72, 240  # Of the bars.
BAR = 14


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.0f}" height="{height:.1f}"'
    return f'<rect x="{x:.0f}" y="{y:.1f}" {size} rx="1.5" fill="{colour}"/>'


def speeds(result: dict[str, Any]) -> dict[str, float]:
    """Each contender's, as a multiple of the fastest peer's."""
    times = {name: result["median_ms"][name] for name in COLOURS if name in result["median_ms"]}
    peers = [ms for name, ms in times.items() if name != "qrt"]
    if "qrt" not in times or not peers:
        raise SystemExit(f"{result['model']} lacks a time for qrt or for any peer")
    return {name: min(peers) / ms for name, ms in times.items()}


def group(result: dict[str, Any], centre: float, unit: float) -> list[str]:
    middle = ' text-anchor="middle"'
    shapes = [text(centre, FLOOR + 17, TITLES.get(result["model"], result["model"]), middle)]
    if result["tokens"]:
        shapes.append(text(centre, FLOOR + 32, f"{result['tokens']} tokens", middle))
    bars = speeds(result)
    for place, (name, speed) in enumerate(bars.items()):
        x, top = centre + (place - len(bars) / 2) * BAR, FLOOR - speed * unit
        shapes.append(box(x, top, BAR - 2, speed * unit, COLOURS[name]))
        if name == "qrt":
            style = f'{middle} font-weight="bold" fill="{COLOURS[name]}"'
            shapes.append(text(x + BAR / 2 - 1, top - 5, f"{speed:.1f}x", style))
    return shapes


def heading(race: dict[str, Any]) -> str:
    threads = "one thread" if race["threads"] == 1 else f"{race['threads']} threads"
    return f"int8 speed against the fastest peer: batch {race['batch']}, {threads}"


def draw(race: dict[str, Any], cpu: str) -> str:
    results = race["models"]
    unit = (FLOOR - TOP) / max(max(speeds(result).values()) for result in results)
    title = f"{heading(race)}, {cpu}"
    shapes = [f"<title>{escape(title)}</title>", text(MARGIN, 18, title, ' font-size="14"')]
    x = MARGIN
    for name, colour in COLOURS.items():
        if any(name in result["median_ms"] for result in results):
            shapes += [box(x, 32, 10, 10, colour), text(x + 15, 41, name)]
            x += 36 + 7 * len(name)
    for level, style in ((0, ""), (1, ' stroke-dasharray="3 4"')):
        line = f"M{MARGIN} {FLOOR - level * unit:.1f}H{WIDTH}"
        shapes.append(f'<path d="{line}" stroke="{INK}" stroke-width="0.7"{style}/>')
    shapes.append(text(4, FLOOR - unit + 4, "1x"))
    pitch = (WIDTH - MARGIN) / len(results)
    for index, result in enumerate(results):
        shapes += group(result, MARGIN + (index + 0.5) * pitch, unit)
    size = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    font = f'font-family="sans-serif" font-size="12" fill="{INK}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size} {font}>'
    return "\n".join([start, *shapes, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=existing_path, help="what race.py --json wrote")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    parser.add_argument("--cpu", help="its name in the heading; default: the one that it reports")
    options = parser.parse_args()
    race = json.loads(options.results.read_text())
    options.chart.write_text(draw(race, options.cpu or race["machine"]["cpu"]))


if __name__ == "__main__":
    main()
