"""What the user sees while cases run: a bar on a terminal, sparse plain lines in a log."""

import contextlib
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Callable, Optional

from verbs_conform_reports import account
from verbs_conform_reports.console import STYLES, open_console
from verbs_conform_reports.ends import named_ends
from verbs_conform_reports.model import FAILURES, PROBLEMS, Case, Results, Run, Verdict
from verbs_conform_reports.summary import print_summary
from verbs_conform_reports.text import counted, one_line

_SECONDS_BETWEEN_COUNTS = 15.0


class Display:
    """Is told of each step of a run. This base class shows only the preparation and the summary."""

    def __init__(self) -> None:
        self._console = open_console()

    def say(self, line: str) -> None:
        self._console.out(one_line(line))

    @contextlib.contextmanager
    def running(self, total: int) -> Iterator[None]:
        yield

    def case_ended(self, run: Run, case: Case) -> None:
        pass

    def traced(self, run: Run, case: Case, lines: Iterable[str]) -> None:
        self._console.out("\n".join(map(one_line, [f"Trace of {case.id} on {run.name}", *lines])))

    def summarise(self, results: Results, folder: Path) -> None:
        print_summary(results, folder, self._console)


class TerminalDisplay(Display):
    def __init__(self, every_case: bool, shares_the_terminal: bool = False) -> None:
        super().__init__()
        self._has_a_bar = self._console.is_interactive and not shares_the_terminal
        self._every_case = every_case
        self._told: set[object] = set()
        self._total = self._done = self._failed = 0
        self._last_count = time.monotonic()
        self._advance_bar: Optional[Callable[[], None]] = None

    @contextlib.contextmanager
    def running(self, total: int) -> Iterator[None]:
        self._total, self._last_count = total, time.monotonic()
        self.say(f"Running {counted(total, 'case')}")
        with self._bar() if self._has_a_bar else contextlib.nullcontext():
            yield

    def case_ended(self, run: Run, case: Case) -> None:
        self._done += 1
        self._failed += case.outcome in FAILURES and _is_news(case)
        self.tell_of(run, case)
        if self._advance_bar:
            self._advance_bar()
        elif time.monotonic() - self._last_count >= _SECONDS_BETWEEN_COUNTS:
            self._last_count = time.monotonic()
            self.say(f"{self._done}/{self._total} done, {self._failed} failed")

    def tell_of(self, run: Run, case: Case) -> None:
        news = (run.port_name, run.role, case.id, case.outcome)
        if self._every_case or (_is_news(case) and news not in self._told):
            self._told.add(news)
            self._console.out(
                self._line(run, named_ends(run, case)), style=STYLES.get(case.outcome)
            )

    def _line(self, run: Run, case: Case) -> str:
        line = account.heading(run, case)
        if gist := account.gist(case):
            line += f": {gist if self._every_case else gist[:200]}"
        if self._every_case:
            line += "".join(f" [{name} = {value}]" for name, value in case.observations.items())
            line += f" ({case.seconds:.2f} s)"
        return one_line(line)

    @contextlib.contextmanager
    def _bar(self) -> Iterator[None]:
        from rich import progress

        with progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[failed]} failed"),
            progress.TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task("", total=self._total, failed=0)
            self._advance_bar = lambda: bar.update(task, advance=1, failed=self._failed)
            yield


def _is_news(case: Case) -> bool:
    """Whether to print the result now. Results that the baseline expects wait for the summary."""
    if case.gate is None or case.gate.verdict is Verdict.NEW:
        return case.outcome in PROBLEMS
    return case.gate.verdict not in (Verdict.EXPECTED, Verdict.KNOWN)
