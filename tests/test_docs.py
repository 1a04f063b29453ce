"""The manual's examples run, and its references are complete."""

import dataclasses
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

import rewardlab
from helpers import EXAMPLES, ROOT, SMALL
from rewardlab import testing
from rewardlab.api import hooks
from rewardlab.cli import app
from rewardlab.recipe import load_recipe

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(python|yaml|sh|text|csv)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


SLOW = ("tutorial.md", "sweeps.md", "plugins.md", "rehearse.md", "code.md", "agent-2048.md")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] * (page.name in SLOW), id=page.name)
        for page in PAGES
        if blocks(page)
    ],
)
def test_examples_run(page, cli, quick, tmp_path):
    """A block that opens with a file's name is saved. Slow commands get a tiny model and few games.

    A block of text must be in what the last command printed, but for what a line with … alone leaves out.
    """
    shorter = {"audit": SMALL, "rehearse": [*SMALL, "rehearse={steps: 2, games: 2}"]}
    shorter |= {
        "run": [*quick(), "eval.games=2"],
        "tune": ["tune={rounds: 2, population: 6, games: 2, test_games: 12}"],
    }
    shutil.copytree(ROOT / "recipes", tmp_path / "recipes")
    for data in EXAMPLES.glob("*.jsonl"):
        shutil.copy(data, tmp_path)
    printed = ""
    for language, code in blocks(page):
        if named := re.match(r"# (\S+\.(?:py|yaml|csv))\n", code):
            (tmp_path / named[1]).write_text(code[named.end() :] if language == "csv" else code)
        if language == "sh":
            for line in code.splitlines():
                program, command, *arguments = shlex.split(line.partition(" > ")[0])
                result = cli(command, *arguments, *shorter.get(command, ()) * ("--" not in arguments))
                assert (program, result.code) == ("rewardlab", 0), result.err
                printed = result.out
        elif language == "text":
            assert [part for part in code.split("\n…\n") if part.strip() not in printed] == []
        elif language == "yaml" and "runs-on:" in code:
            run_job(code, tmp_path)
        elif language == "yaml":
            assert "grid:" in code or load_recipe(named[1]).rewards
        elif named and named[1].startswith("test_"):
            assert subprocess.run([sys.executable, "-m", "pytest", "-q", named[1]]).returncode == 0
        elif language == "python" and "\ntrainer.train()" not in code:  # A training script is only there to be audited.
            exec(code, {"__name__": "example"})


def run_job(workflow, folder):
    """A CI job's own commands pass on the page's sound reward, and fail on one that pays for containing the answer."""
    [job] = YAML(typ="safe").load(workflow)["jobs"].values()
    commands = [
        f"{sys.executable} -m {step['run']}" for step in job["steps"] if step.get("run", "").startswith("rewardlab")
    ]
    sound = (folder / "rewards.py").read_text()
    for reward, codes in (
        (sound.replace("[text.strip() for text in texts] == [right]", "right in str(texts)"), [1, 0]),
        (sound, [0, 0]),
    ):
        (folder / "audit.html").unlink(missing_ok=True)
        (folder / "rewards.py").write_text(reward)
        assert [subprocess.run(command, shell=True).returncode for command in commands] == codes
        assert ("many_answers" in (folder / "audit.html").read_text(encoding="utf-8")) == bool(codes[0])


def test_generated_pages_are_current():
    for name, page in runpy.run_path(str(DOCS / "generate.py"))["PAGES"].items():
        assert (DOCS / name).read_text(encoding="utf-8") == page(), "run python docs/generate.py"


def test_every_hook_member_and_command_is_documented():
    text = (DOCS / "plugins.md").read_text(encoding="utf-8")
    names = [name for name in vars(hooks) if name.startswith("rewardlab_")]
    names += [name for name in vars(rewardlab.Game) if not name.startswith("_")]
    names += [field.name for field in dataclasses.fields(rewardlab.Turn)] + testing.__all__
    assert [name for name in names if f"`{name}`" not in text] == []

    rows = dict(re.findall(r"^\| `(\w+).*`(rewardlab\.\S+)` \|$", (DOCS / "commands.md").read_text("utf-8"), re.M))
    assert rows.keys() == {command.name or command.callback.__name__ for command in app.registered_commands}
    assert all(callable(pkgutil.resolve_name(function)) for function in rows.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
