"""A summary as Markdown, and as one HTML page that loads nothing. Report text stays text."""

import re
from html import escape

from flakeproof.rows import LEGEND, MARKS, Row
from flakeproof.scan.summary import Summary
from flakeproof_shared.documents import code_span

_STYLE = """
:root { color-scheme: light dark; --line: light-dark(#d8dee4, #333a42);
  --faint: light-dark(#59636e, #9aa4af); }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; }
h1 { margin-bottom: 0 } h2 { font-size: 1.1rem; margin: 2rem 0 .5rem }
article { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); gap: 0 .75rem;
  padding: .6rem 0; border-top: 1px solid var(--line); overflow-wrap: anywhere; }
article p { margin: .1rem 0 } .faint { color: var(--faint) } code { font-size: .9em }
.kind { color: var(--mark, inherit) }
.strip { display: flex; gap: 2px; align-items: end; height: 16px; margin: .3rem 0 }
.strip i { flex: 0 1 8px; height: 100%; border-radius: 1px; background: var(--mark) }
.strip .passed { height: 35% }
.passed { --mark: light-dark(#1a7f37, #3fb950) } .flaky { --mark: light-dark(#9a6700, #e3b341) }
.defect, .broken { --mark: light-dark(#cf222e, #ff7b72) }
.environment { --mark: light-dark(#0969da, #58a6ff) }
.unknown, .suspect { --mark: light-dark(#8250df, #bc8cff) }
@media (max-width: 32rem) { article { grid-template-columns: minmax(0, 1fr) } }
"""


def markdown(summary: Summary) -> str:
    lines = ["# flakeproof scan", "", summary.headline, ""]
    lines += [f"> {code_span(note)}\n" for note in summary.notes]
    for section in summary.sections:
        lines += [f"## {re.sub(r'[^A-Za-z0-9 (),;/_-]', '', section.title)}", ""]
        for row in section.rows:
            strip = "".join(MARKS[mark] for mark in row.strip)
            lines.append(f"- **{row.kind}** {code_span(row.title)}")
            details = (strip, row.facts, row.message, row.evidence)
            lines += [f"  - {code_span(text)}" for text in details if text]
        lines.append("")
    return "\n".join([*lines, f"Strips: `{LEGEND}`", ""])


def html(summary: Summary) -> str:
    key = " ".join(f'<b class="kind {name}">{name}</b>' for name in MARKS)
    body = [
        f"<p>{escape(summary.headline)}</p>",
        f'<p class="faint">Strips, oldest first: {key}</p>',
    ]
    body += [f'<p class="faint">{escape(note)}</p>' for note in summary.notes]
    for section in summary.sections:
        body += [f"<h2>{escape(section.title)}</h2>", *map(_article, section.rows)]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy"',
            " content=\"default-src 'none'; style-src 'unsafe-inline'\">",
            f"<title>flakeproof scan</title><style>{_STYLE}</style><h1>flakeproof scan</h1>",
            *body,
            "</html>\n",
        ]
    )


def _article(row: Row) -> str:
    parts = [f"<p><b>{escape(row.title)}</b></p>"]
    if row.strip:
        cells = "".join(f'<i class="{mark}" title="{mark}"></i>' for mark in row.strip)
        parts.append(f'<div class="strip" aria-hidden="true">{cells}</div>')
    for text, frame in (
        (row.facts, "<p>{}</p>"),
        (row.message, "<p><code>{}</code></p>"),
        (row.evidence, '<p class="faint">{}</p>'),
    ):
        if text:
            parts.append(frame.format(escape(text)))
    kind = f'<p class="kind {row.kind}"><b>{row.kind}</b></p>'
    return f"<article>{kind}<div>{''.join(parts)}</div></article>"
