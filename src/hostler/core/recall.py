"""How an agent recalls what earlier sessions saved."""

from msgspec import Struct


class RecallSettings(Struct, forbid_unknown_fields=True, omit_defaults=True, frozen=True):
    pass
