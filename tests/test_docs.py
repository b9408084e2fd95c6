"""The manual's commands and Python, run as they are written."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from typer.main import get_command

from bierlab.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
BLOCK = re.compile(r"(?:<!-- (.*) -->\n)?^```(\w*)\n((?s:.*?))^```", re.MULTILINE)
SAVED_AS, CHECKED = "saved as: ", "output checked"
"""Comments before a block: the file that the reader makes of it, or that its commands print what it
shows, where `...` stands for any lines. Any other comment says why only its options are checked."""


def commands(text):
    lines = text.replace("\\\n", " ").splitlines()
    found = (re.match(r"(?:\$ )?bierlab (.*)", line) for line in lines)
    return [shlex.split(match[1], comments=True) for match in found if match]


def blocks(page):
    return BLOCK.findall(PAGES[page].read_text())


def steps(page):
    """What to give Python for each command or program on a page, in order."""
    for comment, language, text in blocks(page):
        if comment not in ("", CHECKED):
            continue
        if language == "python":
            yield ["-c", text]
        else:
            yield from (["-m", "bierlab", *words] for words in commands(text))


def outputs(page):
    """What the page says that a step prints, as a pattern."""
    checked = "".join(text for comment, _, text in blocks(page) if comment == CHECKED)
    return {
        ("-m", "bierlab", *commands(line)[0]): re.escape(shown).replace(re.escape("...\n"), ".*")
        for line, shown in re.findall(r"^(\$ .*)\n((?:(?!\$).*\n)+)", checked, re.MULTILINE)
    }


def marked(page):
    script = "\n".join(" ".join(step) for step in steps(page))
    no_torch = pytest.mark.skipif(not find_spec("torch"), reason="PyTorch is not installed")
    needs = {
        r"bierlab up|Lab\.": pytest.mark.mininet,
        r"bierlab p4|compile_p4|--p4 \S+\.p4": pytest.mark.p4c,
        "torch": no_torch,
    }
    return pytest.param(page, marks=[needs[sign] for sign in needs if re.search(sign, script)])


@pytest.mark.parametrize("page", [marked(page) for page in PAGES if any(steps(page))])
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)  # activated
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for comment, _, text in blocks(page):
        if comment.startswith(SAVED_AS):
            (tmp_path / comment.removeprefix(SAVED_AS)).write_text(text)
    lab, jobs = f"docs{os.getpid()}", []
    try:
        for step in steps(page):
            expected = outputs(page).get(tuple(step), ".*")
            without_lab = "--topo" in step or (step[2:3] == ["run"] and "--name" not in step)
            if "--name" in options(step[2:]) and not without_lab:
                step = [*step[: len(path(step[2:])[0]) + 2], "--name", lab, *unnamed(step)]
            if step[-1] == "&":
                jobs.append(subprocess.Popen([sys.executable, *step[:-1]], cwd=tmp_path))
                continue
            done = subprocess.run(
                [sys.executable, *step], cwd=tmp_path, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{shlex.join(step)}\n{done.stderr}"
            assert re.fullmatch(expected, done.stdout, re.DOTALL), done.stdout
    finally:
        if any("up" in step for step in steps(page)):
            subprocess.run(
                [sys.executable, "-m", "bierlab", "down", "--name", lab], capture_output=True
            )
    for job in jobs:
        job.wait(20)  # It ends with the lab.


def path(words):
    """The words that name a command, and that command."""
    command, named = get_command(app), []
    for word in words:
        if word not in getattr(command, "commands", {}):
            break
        command = command.commands[word]
        named.append(word)
    return named, command


def options(words):
    return {option for parameter in path(words)[1].params for option in parameter.opts} | {"--help"}


def unnamed(step):
    """A command's arguments without its lab: the reader may have one of that name up."""
    arguments = step[len(path(step[2:])[0]) + 2 :]
    if "--name" in arguments:
        at = arguments.index("--name")
        del arguments[at : at + 2]
    return arguments


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_that_a_page_names_exists(page):
    for words in (words for *_, text in blocks(page) for words in commands(text)):
        ours = words[: words.index("--")] if "--" in words else words
        assert path(words)[0], words
        if words[0] != "switch":  # it hands BMv2's flags to a parser of its own
            assert {word for word in ours if word.startswith("--")} <= options(words), words


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        file = PAGES[page].parent / target if target else PAGES[page]
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
