"""summary.md: the summary for a CI job's page, small enough for a comment on a pull request."""

from . import account, application_views
from .conclusion import conclude
from .digest import Located, alike, digest, in_full, peer_lines
from .ends import end_lines
from .fixes import fix_lines, update_command
from .fleet import groups_of, in_brief
from .markdown_text import code, code_block, section, table_row
from .model import Outcome, Results
from .owners import owner_lines
from .text import one_line

_LINES_OF_EACH_LOG = 8
# GitHub refuses a comment of more than 65536 characters.
_ROOM_FOR_FAILURES, _ROOM_FOR_A_LIST, _ROOM_FOR_A_SHORT_LIST = 25000, 5000, 1500


def render(results: Results) -> bytes:
    (brief, labels), conclusion = in_brief(results), conclude(results)
    groups = digest(brief)
    blocks = [f"## verbs-conform: {conclusion.word}", code(conclusion.why), _table(brief, labels)]
    blocks += application_views.markdown_blocks(results)
    fleet = [code_block("\n".join(map(one_line, each.lines()))) for each in groups_of(results)]
    blocks += section("The fleet", fleet, _ROOM_FOR_A_LIST, separator="\n\n")
    for title, lines in {
        "Which end is at fault": end_lines(results),
        "By owner": owner_lines(results),
        "Fixed findings": fix_lines(brief),
    }.items():
        blocks += section(title, [f"- {code(line)}" for line in lines], _ROOM_FOR_A_SHORT_LIST)
    if command := update_command(results):
        blocks.append(f"If the differences are right, update the baseline with {code(command)}.")
    blocks += section(
        "Differences from the baseline" if results.baseline else "Failures",
        [_account(cases) for cases in alike(in_full(groups.red))],
        _ROOM_FOR_FAILURES,
        separator="\n\n",
    )
    for title, lines in {
        "Peers": peer_lines(brief),
        "Warnings, and failures that do not count": [
            f"{account.heading(run, case)}: {account.gist_and_owner(case)}"
            for run, case in groups.tolerated
        ],
        "Ports not tested": [str(port) for port in results.untested_ports],
        "Skipped": [f"{count}: {why}" for why, count in groups.skips.most_common()],
        "Notices": groups.notices,
        "Known findings": [known.line(with_title=False) for known in groups.known],
    }.items():
        blocks += section(title, [f"- {code(line)}" for line in lines], _ROOM_FOR_A_LIST)
    return "\n\n".join(blocks).encode() + b"\n"


def _table(results: Results, labels: list[str]) -> str:
    counts = [run.counts() for run in results.runs]
    outcomes = [outcome for outcome in Outcome if any(each[outcome] for each in counts)]
    facts = ("provider", "kernel", "rdma_core")
    rows = [
        ["device", *facts, *(outcome.value for outcome in outcomes)],
        ["---"] * (1 + len(facts)) + ["--:"] * len(outcomes),
    ]
    for run, label, count in zip(results.runs, labels, counts):
        names = [label, *(str(run.environment.get(fact)) for fact in facts)]
        rows.append([*map(code, names), *(str(count[outcome]) for outcome in outcomes)])
    return "\n".join(map(table_row, rows))


def _account(cases: list[Located]) -> str:
    (run, case), *others = cases
    facts = account.rows(run, case, _LINES_OF_EACH_LOG)
    also = f", and {len(others)} more of its parameters" if others else ""
    return f"{code(account.heading(run, case))}{also}\n\n{code_block(account.as_text(facts))}"
