"""Counts what passing tests exercised, prints it, and fails a whole run that left a gap."""

from collections import defaultdict
from pathlib import Path

import pytest


class Tally:
    """tests/conftest.py registers it, since xdist's controller loads no deeper conftest."""

    def __init__(self, config):
        self._config = config
        self._passed = set()
        self._folders = {}
        self._counts = defaultdict(dict)  # API, then what is counted: (all, exercised)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self._passed.add(report.nodeid)
        if report.when == "teardown" and (found := dict(report.user_properties).get("conformance")):
            api, folder, counts = found
            self._folders[api] = Path(folder)
            for what, (known, exercised) in counts.items():
                _, done = self._counts[api].setdefault(what, (set(known), set()))
                if report.passed and report.nodeid in self._passed:
                    done.update(exercised)

    def _is_whole(self, api):
        option, start = self._config.option, self._config.invocation_params.dir
        if option.keyword or option.markexpr or option.deselect or getattr(option, "lf", False):
            return False
        if option.ignore or option.ignore_glob:
            return False
        return any(
            self._folders[api].is_relative_to((start / a).resolve()) for a in self._config.args
        )

    def _gaps(self, api):
        counts = self._counts[api].values() if self._is_whole(api) else ()
        return [name for known, done in counts for name in sorted(known - done)]

    def pytest_sessionfinish(self, session):
        is_worker = hasattr(self._config, "workerinput")
        if not is_worker and not session.exitstatus and any(map(self._gaps, self._counts)):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        for api, counts in self._counts.items():
            figures = [f"{len(done)} of {len(known)} {w}" for w, (known, done) in counts.items()]
            part = "" if self._is_whole(api) else " (only some of its tests ran)"
            terminalreporter.write_line(f"{api}: {', '.join(figures)}{part}")
            for gap in self._gaps(api):
                terminalreporter.write_line(f"FAILED: no passing test exercises {gap}", red=True)
