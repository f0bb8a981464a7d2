"""What can be checked of the manual by reading it: links, TOML, and the commands and flags that it names."""

import re

import pytest
import typer

from delaycast.cli.app import build
from delaycast.config import load
from tests.manual.pages import PAGES, blocks, calls, command_lines, prose, spans
from tests.rig.tools import REPOSITORY

COMMANDS = typer.main.get_command(build([])).commands
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def flags(command):
    return {"--help"} | {flag for option in command.params for flag in option.opts + option.secondary_opts}


@each_page
def test_links_resolve(page):
    for path, anchor in links(page):
        linked = page.parent / path if path else page
        assert linked.exists()
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {REPOSITORY / path for path, _ in links(PAGES[0])}


def test_pages_that_the_source_names_exist():
    folders = "delaycast", "deploy", "systemd", "benchmarks", "pretraining"
    kinds = {".py", ".js", ".ts", ".html", ".sh", ".toml", ".yaml", ".yml", ".tpl", ".txt", ".json"}
    sources = [path for folder in folders for path in (REPOSITORY / folder).rglob("*") if path.suffix in kinds]
    named = {name for path in sources for name in re.findall(r"docs/[\w-]+\.md", path.read_text())}
    assert named
    assert {REPOSITORY / name for name in named} <= set(PAGES)


def test_toml_blocks_load(tmp_path):
    examples = [text for page in PAGES for text in blocks(page, "toml")]
    assert examples
    for text in examples:
        for key, name in re.findall(r'(\w+)_file = "(.*?)"', text):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text("http://127.0.0.1/hook" if key == "url" else "listed")
        (tmp_path / "config.toml").write_text(text)
        load(tmp_path / "config.toml")


@each_page
def test_commands_that_need_a_service_manager_parse(page):
    """test_commands.py runs all the others, and tests/systemd those of docs/deployment.md."""
    for line in command_lines(page):
        if line.startswith(("sudo ", "docker ", "kubectl ")):
            for name, *arguments in calls(line):
                COMMANDS[name].make_context(name, arguments)


@each_page
def test_sentences_name_real_commands_and_flags(page):
    for span in spans(prose(page)):
        if named := re.fullmatch(r"(?:sudo )?delaycast ([a-z]+)([^|]*)", span):
            assert set(re.findall(r"--[\w-]+", named[2])) <= flags(COMMANDS[named[1]]), span


def test_every_flag_is_in_the_manual():
    named = set(re.findall(r"--[\w-]+", "".join(page.read_text() for page in PAGES[2:])))
    assert {flag for command in COMMANDS.values() for flag in flags(command) if flag.startswith("--")} <= named
