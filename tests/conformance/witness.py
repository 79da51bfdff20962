"""Watches SDK clients for what a test really sent, and for what came back."""

import contextlib
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, reduce
from pathlib import Path

import pytest

from tests.conformance import shapes, walk

_CALL = "x-conformance-call"  # ties a response to its call, since lists are sent lazily


@dataclass
class Api:
    name: str
    folder: Path  # of its tests
    operations: list[walk.Operation]
    required: dict[str, set[str]]  # see shapes.required_fields
    hints: set[str] = field(default_factory=set)  # arguments of every operation, tested once
    tolerated: dict[str, str] = field(default_factory=dict)  # patterns of faults, and why
    events: set[str] = field(default_factory=set)  # types that a stream must be seen to carry

    def arguments(self, operation):
        return {name: t for name, t in operation.parameters.items() if name not in self.hints}

    @cached_property
    def fields(self):
        found, seen = set(), set()
        for operation in self.operations:
            for name, kind in self.arguments(operation).items():
                found |= {f"{operation.name}({name})", *walk.fields(kind, seen)}
        return found


class Witness:
    def __init__(self, api):
        self.api = api
        self.operations, self.fields, self.events, self.faults = set(), set(), set(), set()
        self._calls = []
        self._last_refused = set()

    def watch(self, client):
        for operation in self.api.operations:
            *path, name = operation.name.split(".")
            resource = reduce(getattr, path, client)
            setattr(resource, name, self._marking(operation, getattr(resource, name)))
        client._client.event_hooks["response"].append(self._answered)
        parse = client._process_response_data

        def parse_and_check(*, data, **rest):
            parsed = parse(data=data, **rest)
            self.faults.update(shapes.faults(parsed, data, self.api.required))
            if isinstance(data, dict) and data.get("type") in self.api.events:
                self.events.add(data["type"])
            return parsed

        client._process_response_data = parse_and_check
        return client

    def _marking(self, operation, method):
        def call(*path, extra_headers=None, **arguments):
            sent = set()
            for name, kind in self.api.arguments(operation).items():
                value = arguments.get(name)
                if value is not None and walk.choices(type(value)):  # helpers pass `omit`
                    sent |= {f"{operation.name}({name})", *walk.fields_in(value, kind)}
            headers = {**(extra_headers or {}), _CALL: str(len(self._calls))}
            self._calls.append((operation, sent))
            return method(*path, extra_headers=headers, **arguments)

        return call

    async def _answered(self, response):
        if (number := response.request.headers.get(_CALL)) is None:
            return
        operation, sent = self._calls[int(number)]
        if response.is_success:
            self.operations.add(operation.name)
            self.fields |= sent
        else:
            self._last_refused = sent

    @contextlib.contextmanager
    def refuses(self, reason, *fields):
        """These fields count as tried, if the request inside has them and is told why not."""
        self._last_refused = set()
        with pytest.raises(Exception, match=reason) as caught:
            yield
        assert getattr(caught.value, "status_code", None) == 400, caught.value
        assert not re.search("unknown field|Invalid (enum )?value", str(caught.value))
        for pattern in fields:
            matching = {name for name in self._last_refused if fnmatchcase(name, pattern)}
            assert matching, f"{pattern} was not sent"
            self.fields |= matching

    def testify(self, test):
        """Ends a test. The tally hears of it through the test's report, across processes too."""
        tolerated = self.api.tolerated
        faults = sorted(f for f in self.faults if not any(fnmatchcase(f, t) for t in tolerated))
        assert not faults, faults
        counts = {
            "operations": [[each.name for each in self.api.operations], sorted(self.operations)],
            "parameters": [sorted(self.api.fields), sorted(self.fields)],
        }
        if self.api.events:
            counts["stream events"] = [sorted(self.api.events), sorted(self.events)]
        test.user_properties.append(("conformance", [self.api.name, str(self.api.folder), counts]))
