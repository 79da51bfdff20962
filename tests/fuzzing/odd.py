"""Requests that are right but for one value, made from a route's types."""

import json
import random

from msgspec import inspect

from tests.accounts import routes

_DEEP = 300  # which JSON's decoder takes, and recursive Python may not
NESTED = json.loads('{"a":' * _DEEP + "1" + "}" * _DEEP)
# Few characters, but more bytes than a row of PostgreSQL's indexes holds, even once compressed.
WIDE = "".join(map(chr, random.Random(1).sample(range(0x20000, 0x2A000), 700)))
TEXTS = ["", "a\0b", " \r\n", "²İ\U0001f600%_\\'\"", WIDE, "../..//", "9" * 5000, "http://[", "-1"]
WHOLE = [-1, 0, 2**31, 2**63 - 1, 10**400]
REAL = [-1.0, 0.0, 5e-324, 1e18, 1.7e308]
TIMES = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "2030-01-01T00:00:00"]
ANYTHING = [None, "a\0b", 10**400, 1.7e308, [], [[None]], {}, {"a\0": {"type": []}}, NESTED]
# Bodies that are not what any route takes.
RAW = [b"[]", b"null", b'"', b'{"a": NaN}', b"\xff\xfe{\0}\0", b"[" * 10**5, b'{"\\ud800": 1}']
RAW += [b'{"name": "\\udc00"}', b'{"a":' * 5000 + b"1" + b"}" * 5000, b"9" * 5000]


class Odd:
    """`usual` has right values by the names of fields, so that a request gets past its look-ups."""

    def __init__(self, usual):
        self._usual = usual

    def right(self, kind, name=""):
        match kind:
            case inspect.Metadata():
                return self.right(kind.type, name)
            case inspect.UnionType():
                return self.right(kind.types[0], name)
            case inspect.StructType():
                fields = {f.encode_name: f.type for f in kind.fields if f.required}
                tag = {kind.tag_field: kind.tag} if kind.tag else {}
                return tag | {name: self.right(one, name) for name, one in fields.items()}
            case inspect.CollectionType():
                return [self.right(kind.item_type, name.removesuffix("s"))]
            case inspect.StrType() if name in self._usual:
                return self._usual[name]
        return routes.least(kind)

    def values(self, kind, example=None, name="", seen=None):
        """Each struct's fields are tried once, wherever it first appears."""
        seen = set() if seen is None else seen
        match kind:
            case inspect.Metadata():
                yield from self.values(kind.type, example, name, seen)
            case inspect.UnionType():
                for one in kind.types:
                    yield from self.values(one, example, name, seen)
            case inspect.StructType() if kind.cls not in seen:
                seen.add(kind.cls)
                fits = isinstance(example, dict) and example.get(kind.tag_field) == kind.tag
                yield (base := self.right(kind) | (example if fits else {}))
                for field in kind.fields:
                    key = field.encode_name
                    for value in self.values(field.type, base.get(key), key, seen):
                        yield base | {key: value}
            case inspect.CollectionType():
                name = name.removesuffix("s")
                first = example[0] if isinstance(example, list) and example else None
                yield from ([], [first or self.right(kind.item_type, name)] * 2)
                yield from ([one] for one in self.values(kind.item_type, first, name, seen))
            case inspect.DictType():
                yield from ({key: self.right(kind.value_type)} for key in TEXTS[:5])
                yield from ({"a": one} for one in self.values(kind.value_type, None, "", seen))
                yield from within(example)
            case inspect.StrType():
                yield self.right(kind, name)
                yield from TEXTS
            case inspect.IntType() | inspect.FloatType():
                yield from WHOLE if isinstance(kind, inspect.IntType) else REAL
                yield from (bound for bound in (kind.ge, kind.le) if bound is not None)
            case inspect.DateTimeType() | inspect.DateType():
                yield from TIMES
            case inspect.LiteralType():
                yield from kind.values
            case inspect.BoolType():
                yield from (True, False)
            case inspect.NoneType():
                yield None
            case inspect.AnyType() | inspect.RawType() | inspect.CustomType():
                yield from ANYTHING
                yield from within(example)


def within(example):
    """For JSON that no type describes: it, with each part in turn replaced."""
    if isinstance(example, dict):
        for key, value in example.items():
            yield from (example | {key: one} for one in (*ANYTHING, *within(value)))
    elif isinstance(example, list) and example:
        yield from ([one, *example[1:]] for one in (*ANYTHING, *within(example[0])))
