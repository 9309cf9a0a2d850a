"""A batch as one web page, which needs no other file, no network and no script."""

import html
import itertools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from typicalcut.cli import console
from typicalcut.cli.results import stored_thumbnail
from typicalcut.cli.summary import (
    BINS_PER_DECADE,
    Entry,
    Findings,
    least_certain_first,
    models_used,
)
from typicalcut.core.wording import counted

_MOST_THUMBNAILS = 1000  # in each section; more would make the page slow to open
_FEWEST_BINS = 11
_WIDTH, _HEIGHT, _LEFT, _TOP, _BOTTOM = 560, 170, 56, 10, 24

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>typicalcut report</title>
<style>
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif; }
body { margin: 1.5rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0; }
h2 { font-size: 1.1rem; margin: 1.5rem 0 .4rem; }
p { margin: .3rem 0; }
figure { margin: 0; }
.charts { display: flex; flex-wrap: wrap; gap: 1rem; }
.charts figure { flex: 0 1 560px; text-align: center; }
svg { width: 100%; font-size: 12px; fill: currentColor; }
rect { fill: #3b82c4; }
line { stroke: #8886; }
.cards { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(230px, 1fr)); }
.cards figure { font-size: .87rem; content-visibility: auto; contain-intrinsic-size: auto 300px; }
img { display: block; width: 100%; aspect-ratio: 1; object-fit: contain; background: #8882; }
b { display: block; margin-top: .2rem; }
</style>
<h1>typicalcut report</h1>
"""


def report_page(entries: Sequence[Entry], folder: Path) -> Iterator[bytes]:
    """`folder` has the results, and is where the page goes."""
    for part in _parts(least_certain_first(entries), folder):
        yield part.encode(errors="backslashreplace")


def _parts(entries: list[Entry], folder: Path) -> Iterator[str]:
    failed = [entry for entry in entries if entry.findings is None]
    done = [(entry, entry.findings) for entry in entries if entry.findings]
    findings = [found for _, found in done]
    full = [pair for pair in done if pair[1].segments]
    empty = [pair for pair in done if not pair[1].segments]
    wrong = [value for found in findings if (value := found.expected_wrong) is not None]

    facts = [counted(len(entries), "picture")]
    facts += [f'<a href="#failed">{len(failed):,} failed</a>'] if failed else []
    facts += [f'<a href="#empty">{len(empty):,} without objects</a>'] if empty else []
    facts += [counted(sum(found.segments for found in findings), "object")]
    facts += [f"{sum(wrong):,.1f} expected to be wrong"] if wrong else []
    facts += [_text(models)] if (models := models_used(findings)) else []
    yield f"{_HEAD}<p>{' · '.join(facts)}</p>\n"

    yield from _size_charts(findings)
    if failed:
        yield '<h2 id="failed">Failed</h2>\n<ul>\n'
        yield from (f"<li><b>{_text(one.name)}</b>{_text(one.error)}</li>\n" for one in failed)
        yield "</ul>\n"
    name_models = len({found.model for found in findings}) > 1
    if full:
        yield f"<h2>{'Least certain first' if wrong else 'Pictures'}</h2>\n"
        if wrong:
            yield "<p>By mean confidence: the share of objects that are expected to be right.</p>\n"
        yield from _cards(full, folder, name_models)
    if empty:
        yield '<h2 id="empty">Without objects</h2>\n'
        yield from _cards(empty, folder, name_models)
    yield "</html>\n"


def _text(text: str) -> str:
    return html.escape(console.with_bytes_spelled(text))


def _cards(done: list[tuple[Entry, Findings]], folder: Path, name_models: bool) -> Iterator[str]:
    yield '<div class="cards">\n'
    for entry, found in done[:_MOST_THUMBNAILS]:
        jpeg = stored_thumbnail(folder / entry.files[0])
        picture = jpeg and f'<img alt="Outlines" src="data:image/jpeg;base64,{_text(jpeg)}">'
        if picture and (overlay := entry.file(".overlay.png", ".overlay.tif")):
            picture = f'<a href="{quote(os.fsencode(overlay))}">{picture}</a>'
        facts = [counted(found.segments, "object")]
        if found.expected_wrong is not None:
            facts[0] += f", {found.expected_wrong:,.1f} expected wrong"
            facts += [f"confidence {found.mean_confidence:.2f}"]
            facts[1] += f", lowest {found.lowest_confidence:.2f}"
        facts += [f"model: {_text(found.model)}"] if name_models and found.model else []
        caption = f"<figcaption><b>{_text(entry.name)}</b>{'<br>'.join(facts)}</figcaption>"
        yield f"<figure>{picture}{caption}</figure>\n"
    yield "</div>\n"
    if (more := len(done) - _MOST_THUMBNAILS) > 0:
        yield f"<p>The summary lists {counted(more, 'more picture')}.</p>\n"


def _size_charts(findings: Iterable[Findings]) -> Iterator[str]:
    """One for each unit, since pixels and micrometres do not add up."""
    by_unit: dict[str, Counter[int]] = defaultdict(Counter)
    for found in findings:
        if found.sizes:
            by_unit[found.sizes.unit].update(dict(enumerate(found.sizes.counts, found.sizes.first)))
    if by_unit:
        yield '<h2>Sizes</h2>\n<div class="charts">\n'
        for unit, bins in sorted(by_unit.items()):
            caption = f"{counted(bins.total(), 'object')} by size in {_text(unit)}"
            yield f'<figure><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">'
            yield from _histogram(bins)
            yield f"</svg><figcaption>{caption}</figcaption></figure>\n"
        yield "</div>\n"


def _histogram(bins: Counter[int]) -> Iterator[str]:
    margin = max(1, (_FEWEST_BINS - (max(bins) - min(bins))) // 2)
    shown = range(min(bins) - margin, max(bins) + margin + 1)
    step, floor, tallest = (
        (_WIDTH - 1.4 * _LEFT) / len(shown),
        _HEIGHT - _BOTTOM,
        max(bins.values()),
    )

    def x_of(place: float) -> float:
        return _LEFT + (place - shown.start + 0.5) * step

    for count, y in ((0, floor), (tallest, _TOP)):
        yield f'<line x1="{_LEFT}" x2="{x_of(shown.stop - 0.5):.0f}" y1="{y}" y2="{y}"/>'
        yield f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{count:,}</text>'
    for number, count in sorted((+bins).items()):
        height = max(1, (floor - _TOP) * count / tallest)
        low, high = (_figure(10 ** ((number + side) / BINS_PER_DECADE)) for side in (-0.5, 0.5))
        yield (
            f'<rect x="{x_of(number - 0.45):.1f}" y="{floor - height:.1f}" width="{0.9 * step:.1f}"'
            f' height="{height:.1f}"><title>{count:,} from {low} to {high}</title></rect>'
        )
    decades = range(shown.start // BINS_PER_DECADE, shown.stop // BINS_PER_DECADE + 1)
    for decade, digit in itertools.product(
        decades, (1, 2, 5) if len(shown) <= 3 * BINS_PER_DECADE else (1,)
    ):
        place = (decade + math.log10(digit)) * BINS_PER_DECADE
        if shown.start <= place <= shown[-1]:
            x, size = f"{x_of(place):.1f}", _figure(digit * 10.0**decade)
            yield f'<line x1="{x}" x2="{x}" y1="{floor}" y2="{floor + 5}"/>'
            yield f'<text x="{x}" y="{floor + 18}" text-anchor="middle">{size}</text>'


def _figure(size: float) -> str:
    """To three digits."""
    return f"{float(f'{size:.3g}'):,g}"
