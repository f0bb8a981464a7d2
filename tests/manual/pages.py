"""The manual's pages, and the code and commands in them."""

import re
import shlex

from tests.rig.tools import REPOSITORY

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(REPOSITORY.glob("docs/*.md"))]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_BEFORE = r"^|^sudo |^\.venv/bin/|\| |^kubectl exec \S+ -- |^docker compose exec delaycast "
_CALL = re.compile(rf"(?:{_BEFORE})delaycast (.+?)(?= \| | &|$)")


def blocks(page, *languages):
    return [code for language, code in _BLOCK.findall(page.read_text()) if language in languages]


def prose(page):
    """All but the code blocks."""
    return _BLOCK.sub("", page.read_text())


def spans(text):
    return [" ".join(span.replace(r"\|", "|").split()) for span in re.findall(r"`([^`]+)`", text)]


def command_lines(page):
    """The shell lines in its code blocks and tables that call delaycast, without their comments."""
    lines = []
    for language, code in _BLOCK.findall(page.read_text()):
        joined = code.replace("\\\n", " ").splitlines()
        lines += joined if language == "sh" else [line[2:] for line in joined if line.startswith("$ ")]
    lines += spans("\n".join(line for line in prose(page).splitlines() if line.startswith("|")))
    return [line for line in (re.sub(r"\s+# .*", "", line) for line in lines) if calls(line)]


def calls(line):
    """The arguments of each delaycast in a pipeline."""
    return [shlex.split(call) for call in _CALL.findall(line)]
