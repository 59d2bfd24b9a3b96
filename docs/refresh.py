"""Runs the manual's examples, and rewrites what they print and draw.

python docs/refresh.py [PAGE ...]

What a block of Python prints stands in the text block right after it. A picture right after that is its plot.
"""

import contextlib
import io
import re
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(
    r"^(?P<block>```python\n(?P<code>.*?)^```\n)(\n```text\n.*?^```\n)?(?P<link>\n!\[[^\n]*\]\((?P<picture>[^)]+)\)\n)?",
    re.DOTALL | re.MULTILINE,
)


def rerun(page: Path, draws: bool = False) -> str:
    """The page, with the output that its code gives now. Files that the code writes go to a scratch
    folder."""
    names: dict[str, Any] = {"__name__": __name__}

    def run(example: re.Match[str]) -> str:
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed):
            exec(example["code"], names)
        if draws and example["picture"] and plt.get_fignums():
            plt.gcf().savefig(page.parent / example["picture"], dpi=100)
        plt.close("all")
        output = f"\n```text\n{printed.getvalue()}```\n" if printed.getvalue() else ""
        return example["block"] + output + (example["link"] or "")

    text = page.read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return EXAMPLE.sub(run, text)


if __name__ == "__main__":
    for each in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        each.write_text(rerun(each, draws=True), "utf-8")
