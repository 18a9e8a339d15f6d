"""The manual's commands, on the built catalogue with a scripted agent; and its links."""

import json
import os
import re
from pathlib import Path

import pytest
from bench import ROOT, device
from manual import PAGES, anchors_in, commands_in, links_in

from verbs_conform import cli
from verbs_conform.catalogue import selection
from verbs_conform.config.settings import RunSettings
from verbs_conform.session import plan

BUILD = Path(os.environ.get("VERBS_CONFORM_BUILD", ROOT / "build")).resolve()
# These need a real build, device or cluster, or stand for the reader's own words.
ONLY_PARSED = {
    "explore",
    "--rdma-core",
    "--module",
    "--coverage",
    "debug",
    "--interpose",
    "--slurm",
    "private/",
    "FILE",
}
ONLY_PARSED.add("apps")  # Its exit code is a verdict on a real device.
ONLY_PARSED |= {"--module-source", "--gdb", "--wrap", "--dyndbg", "--pcap"}
ONLY_PARSED |= {"reproduce", "bug-report"}  # They compile and run a program.
OF_THE_CHECKOUT = ("ci/", "docs/", "packages/", "./bootstrap")
CASES_IN_A_RUN = 4


def named(page):
    return page.name


def arguments_in(words):
    """What the command passes to verbs-conform, or None if it starts something else."""
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        if Path(word).name == "verbs-conform" and (index == 0 or words[0] == "salloc"):
            return rest
        if re.fullmatch(r"\w+=.*", word) and index == 0:
            return arguments_in(rest)
        if word == "./bootstrap" and rest[0] == "run":
            return rest[1:]
        if word.endswith("ci/bisect_step.py"):
            return rest[2:] if rest[0] == "--build" else rest
    return None


@pytest.fixture
def reader(bench, certifier, scripted_lab, hosts, monkeypatch):
    """A bench with the devices and the files that the pages take for granted."""
    bench.catalogue = json.loads((BUILD / "lib/verbs-conform/catalogue.json").read_text())
    bench.devices = [device("mlx5_0"), *bench.devices, device("mlx5_1"), device("efa_0")]

    def make(name):
        if name.startswith(OF_THE_CHECKOUT):
            return ROOT / name
        if name.startswith("results/"):
            bench.command("--out", name)
        elif name in ("mlx5.toml", "good.toml"):
            bench.run()
            bench.command("baseline", bench.out, "--out", name)
        elif name == "acme.toml":
            return ROOT / "docs/example/waivers.toml"
        elif name == "~/.ssh/id_ed25519":
            key, signers = certifier.key("acme")
            signers.rename("vendors.txt")
            return key
        return name

    def only_a_few(*arguments, **named):
        return selection.select_to_run(*arguments, **named)[:CASES_IN_A_RUN]

    def type_in(arguments):
        whole = arguments[:1] == ["certify"]
        monkeypatch.setattr(plan, "select_to_run", selection.select_to_run if whole else only_a_few)
        return bench.command(
            *(
                word if before == "--out" or Path(word).exists() else make(word)
                for before, word in zip(["", *arguments], arguments)
            )
        )

    return type_in


def check_without_running(arguments, catalogue):
    command = arguments[0] if arguments[0] in cli.COMMANDS else ""
    flags = cli.parse(cli.parser_for(command), arguments[bool(command) :])
    if command in ("", "run") and not flags.slurm:
        options = RunSettings.from_flags(flags).selection
        patterns = [each for each in options.patterns if each != "private/"]
        assert selection.select_to_run(catalogue, patterns, options.tags, options.excludes)


@pytest.mark.parametrize("page", [each for each in PAGES if any(commands_in(each))], ids=named)
def test_its_commands_work_in_their_order(page, reader, bench):
    for words in commands_in(page):
        files = [ROOT / word for word in words if word.startswith(OF_THE_CHECKOUT)]
        assert [file for file in files if not file.exists()] == []
        arguments = arguments_in(words)
        if arguments is None:
            continue
        if ONLY_PARSED.intersection(arguments) or arguments[:1] == ["lab"]:
            check_without_running(arguments, bench.catalogue)
            continue
        done = reader(arguments)
        # The scripted agent passes cases that the lab's baseline knows to fail.
        allowed = (0, 1) if "ci/baselines/lab.toml" in arguments else (0,)
        assert done.code in allowed, f"{' '.join(words)}\n{done.out}{done.err}"


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_it_names_every_flag(command):
    text = "".join(page.read_text() for page in PAGES)
    flags = [
        each.option_strings for each in cli.parser_for(command)._actions if each.dest != "help"
    ]
    missing = [
        spellings
        for spellings in filter(None, flags)
        if not any(re.search(rf"(?<![\w-]){each}(?![\w-])", text) for each in spellings)
    ]
    assert missing == []


@pytest.mark.parametrize("page", PAGES, ids=named)
def test_its_links_resolve(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links_in(page)
        if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors_in(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) - {file for file, _ in links_in(readme)} == set()
