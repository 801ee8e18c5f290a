"""The examples of docs/python.md, by section."""

import doctest
import re
from pathlib import Path

import numpy as np

import mathblocks as mb

PATH = Path(__file__).resolve().parents[2] / "docs/python.md"
SECTIONS = {
    text.partition("\n")[0].strip("# "): text.replace("```", "\n")
    for text in re.split(r"^## ", PATH.read_text(encoding="utf-8"), flags=re.MULTILINE)
    if ">>>" in text
}


def check(section):
    examples = doctest.DocTestParser().get_doctest(SECTIONS[section], {"mb": mb, "np": np}, section, str(PATH), 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted and not failed
