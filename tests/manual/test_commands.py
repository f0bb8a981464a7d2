"""Every command in the manual's code blocks and tables, typed into a shell at the site that the examples speak of."""

import re
import signal

from tests.manual.example_site import example_site
from tests.manual.pages import PAGES, calls, command_lines

_READY = {"run": "info: watching", "web": "http://127.0.0.1:"}
"""The commands that never end, and what each prints once it works."""


def runnable(line):
    """test_pages.py parses those behind sudo, Docker or kubectl. A bare name, like `delaycast path`, is a mention."""
    needs_arguments = "predict|traffic|path|backtest|import|rename|forget"
    return not re.match(rf"(sudo|docker|kubectl) |delaycast ({needs_arguments})$", line)


def failure(site, line, fresh_home):
    """What it printed, if it failed. An endless one is stopped once it works, and `run` gets a store of its own."""
    name = calls(line)[0][0]
    if name not in _READY:
        process, said = site.shell(line, site.folder), ""
    else:
        process, said = site.shell(f"exec {line.removesuffix('&')}", fresh_home if name == "run" else site.folder), ""
        while _READY[name] not in said and (more := process.stdout.readline()):
            said += more
        process.send_signal(signal.SIGTERM)
    said += process.communicate(timeout=120)[0]
    return said or "no output" if process.returncode or not said else None


def test_every_command_succeeds(netns, tmp_path, tmp_path_factory):
    lines = dict.fromkeys(line for page in PAGES for line in command_lines(page) if runnable(line))
    assert len(lines) > 40
    with example_site(tmp_path) as site:
        failures = {line: said for line in lines if (said := failure(site, line, tmp_path_factory.mktemp("home")))}
    assert not failures, "\n".join(f"$ {line}\n{said}" for line, said in failures.items())
