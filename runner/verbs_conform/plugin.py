"""The pytest plugin: `pytest -p verbs_conform.plugin`. Each case on each port is one item.

pytest's own loop runs one item at a time, and cannot replace a guest that has crashed. So our
scheduler decides when each item runs, and this plugin takes the item through pytest's phases:
set-up before the case starts, then the call and the teardown when it has ended.
"""

import contextlib
from pathlib import Path
from typing import Any, Callable, Literal, NoReturn, Optional, Union

import pytest

from verbs_conform_reports import account
from verbs_conform_reports.conclusion import conclude, is_red
from verbs_conform_reports.model import FAILURES, JUDGED, Case, Outcome, Policy

from .catalogue.suite import Entry
from .config.flags import add_run_flags
from .config.settings import RunSettings
from .execution.jobs import Job
from .execution.judge import Result, runners_result
from .inventory.ports import RunName
from .session.progress import Display
from .session.session import Observer, open_session
from .support.errors import CommandError, UsageError

# pytest has flags of these names itself.
_RENAMED = {"--strict": "--strict-gate", "--trace": "--trace-calls"}


def pytest_addoption(parser: pytest.Parser) -> None:
    def add(flag: str, **rest: Any) -> None:
        parser.getgroup("verbs-conform").addoption(_RENAMED.get(flag, flag), **rest)

    add_run_flags(add)


def pytest_configure(config: pytest.Config) -> None:
    try:
        settings = RunSettings.from_flags(config.option)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    except CommandError as error:
        _give_up(error)
    settings.cases.trace = config.option.trace_calls
    settings.selection.patterns = list(config.option.file_or_dir)
    config.pluginmanager.register(CasePlugin(settings, Display()), "verbs-conform-cases")


class CaseItem(pytest.Item):
    case: Optional[Case] = None
    """The result, once the case has ended."""

    def __init__(self, *, port: RunName, entry: Entry, policy: Policy, **node: Any) -> None:
        super().__init__(**node)
        self.port = port
        self.entry = entry
        self._policy = policy
        self.extra_keyword_matches.update(entry["tags"])

    def runtest(self) -> None:
        """Reports the result to pytest. A failure that does not fail the run is an xfail."""
        if not (case := self.case):
            raise pytest.UsageError("use --jobs to run cases in parallel")
        if is_red(case, self._policy):
            pytest.fail(account.as_text(account.rows(None, case)), pytrace=False)
        if case.outcome in FAILURES or case.outcome not in JUDGED:
            why = f"{case.outcome.value}: {account.gist(case)}"
            if case.outcome in FAILURES:
                pytest.xfail(why)
            pytest.skip(why)

    def reportinfo(self) -> tuple[Union[Path, str], Optional[int], str]:
        return self.entry["file"], self.entry["line"] - 1, self.name

    def run_phase(
        self, when: Literal["setup", "call", "teardown"], **arguments: object
    ) -> pytest.TestReport:
        hook: Callable[..., object] = getattr(self.ihook, f"pytest_runtest_{when}")
        call = pytest.CallInfo.from_call(
            lambda: hook(item=self, **arguments), when, (pytest.exit.Exception, KeyboardInterrupt)
        )
        if when == "call" and self.case:
            call.duration = self.case.seconds
        report: pytest.TestReport = self.ihook.pytest_runtest_makereport(item=self, call=call)
        return report


class _Phases(Observer):
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._runner: Any = session.config.pluginmanager.get_plugin("runner")
        self._setups: dict[CaseItem, pytest.TestReport] = {}
        self._last_set_up: Optional[CaseItem] = None
        items = (each for each in session.items if isinstance(each, CaseItem))
        self.items = {(item.port, item.entry["id"]): item for item in items}

    def case_starting(self, job: Job) -> Optional[Result]:
        item = self.items[job.port.run_name, job.entry["id"]]
        if self._last_set_up in self._setups:
            # pytest's stack of set-up nodes has room for one item, and several are in flight.
            self._runner.pytest_runtest_teardown(self._last_set_up, item)
        self._last_set_up = item
        self._setups[item] = setup = item.run_phase("setup")
        if setup.passed:
            return None
        outcome = Outcome.SKIP if setup.skipped else Outcome.ERROR
        return runners_result(job, outcome, f"pytest's set-up said: {setup.longreprtext}")

    def case_ended(self, job: Job, case: Case) -> None:
        item = self.items[job.port.run_name, job.entry["id"]]
        item.case, setup = case, self._setups.pop(item)
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        item.ihook.pytest_runtest_logreport(report=setup)
        if setup.passed:
            item.ihook.pytest_runtest_logreport(report=item.run_phase("call"))
        stays = self._last_set_up if self._last_set_up in self._setups else None
        item.ihook.pytest_runtest_logreport(report=item.run_phase("teardown", nextitem=stays))
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        item.case = None
        self.wants_to_stop = bool(self._session.shouldfail or self._session.shouldstop)


class CasePlugin:
    """Registered after pytest's own plugins, so its hooks come first and replace theirs."""

    def __init__(self, settings: RunSettings, display: Display) -> None:
        self._settings = settings
        self._display = display
        self._open = contextlib.ExitStack()
        self._exit_code = 0

    def pytest_collection(self, session: pytest.Session) -> bool:
        try:
            opening = open_session(self._settings, self._display, session.config.option.collectonly)
            self._run = self._open.enter_context(opening)
            candidates = self._run.candidates()
        except CommandError as error:
            _give_up(error)
        policy = self._run.plan.heading.policy
        items: list[pytest.Item] = [
            CaseItem.from_parent(session, name=name, nodeid=name, port=p, entry=e, policy=policy)
            for p, e in candidates
            for name in [f"{e['id']}@{p}"]
        ]
        hook = session.config.hook
        hook.pytest_collectreport(report=pytest.CollectReport("", "passed", None, list(items)))
        hook.pytest_collection_modifyitems(session=session, config=session.config, items=items)
        session.items, session.testscollected = items, len(items)
        hook.pytest_collection_finish(session=session)
        return True

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        phases = _Phases(session)
        # With no port to test there is still a result, such as a provider that crashed.
        if session.config.option.collectonly or (not phases.items and self._run.candidates()):
            return True
        try:
            results = self._run.execute([(i.port, i.entry) for i in phases.items.values()], phases)
        except CommandError as error:
            _give_up(error)
        except MemoryError:
            _give_up(UsageError("out of memory; the journal holds the results so far"))
        conclusion = conclude(results)
        self._exit_code = conclusion.exit_code
        if self._exit_code and not session.testsfailed:
            # No item shows a cause such as a lost host, so add one that makes pytest's report fail.
            where, why = ("", None, "conclusion"), f"{conclusion.word}: {conclusion.why}"
            for report in (
                pytest.TestReport("conclusion", where, {}, "failed", why, "call"),
                pytest.TestReport("conclusion", where, {}, "passed", None, "teardown"),
            ):
                session.config.hook.pytest_runtest_logreport(report=report)
        return True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._open.close()
        session.exitstatus = int(self._exit_code or session.exitstatus)


def _give_up(error: CommandError) -> NoReturn:
    pytest.exit("verbs-conform ran no case", returncode=error.report())
