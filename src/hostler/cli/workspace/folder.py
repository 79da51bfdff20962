"""A local folder that a session works on a copy of.

Which folder that is, and how far it is up to date, is noted on this machine: a server must not
choose where files are written.
"""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from hostler.cli.client import Client, RemoteClient
from hostler.cli.lookup import SESSIONS
from hostler.cli.text import Json, note, one_line
from hostler.cli.workspace.report import plural
from hostler.core.errors import Invalid, NotFound


def existing(path: Path) -> Path:
    if not (folder := path.expanduser().resolve()).is_dir():
        raise Invalid(f"{path} is not a folder.")
    return folder


@dataclass
class Folder:
    client: Client
    session_id: str
    path: Path
    data_dir: Path

    @classmethod
    def of(cls, client: Client, session_id: str, data_dir: Path) -> "Folder | None":
        """The one that was uploaded from here."""
        path = _read(_note_path(data_dir, session_id)).get("uploaded")
        return cls(client, session_id, Path(path), data_dir) if path else None

    def upload(self) -> None:
        from hostler.cli.workspace.packing import Copy

        copy = Copy(self.path, self.data_dir)
        chunks = _gzipped(copy.chunks()) if isinstance(self.client, RemoteClient) else copy.chunks()
        self.client.upload(f"{SESSIONS}/{self.session_id}/workspace", chunks)
        self._note({"uploaded": str(self.path)})
        note(f"Copied {plural(copy.files, 'file')} from {self.path}.")
        if copy.withheld:
            note(f"Left out, as they may hold credentials: {one_line(', '.join(copy.withheld))}")
        if copy.without_history:
            names = one_line(", ".join(copy.without_history))
            note(f"Left out the history of {names}, which is kept elsewhere or cannot be read.")

    def pending(self, **query: object) -> tuple[Json, dict[str, object]]:
        """The first page of what is still to be applied, and the query that gives just that."""
        path = f"{SESSIONS}/{self.session_id}/changes"
        since = _read(_note_path(self.data_dir, self.session_id)).get(str(self.path))
        try:
            first = self.client.get(path, since=since, **query)
        except NotFound:  # that checkpoint has expired
            first, since = self.client.get(path, **query), None
        return first, {"since": since, "version": first["version"]}

    def apply(self, first: Json, scope: dict[str, object]) -> None:
        """Applies what `pending` found, even if the session has moved on since."""
        from hostler.cli.workspace.applying import apply

        if first["seq"] is None:
            raise Invalid("The session is still working, so its changes were not applied.")
        path = f"{SESSIONS}/{self.session_id}/changes"
        query = {"diffs": False, "hashes": True, "limit": 1000} | scope
        page = self.client.get(path, **query)
        changes = page["data"]
        while page["next_page"]:
            page = self.client.get(path, page=page["next_page"], **query)
            changes += page["data"]
        written = apply(
            self.path, changes, lambda: self.client.download(f"{path}/archive", **scope)
        )
        self._note({str(self.path): first["seq"]})
        if written:
            note(f"Applied {plural(len(changes), 'change')} to {self.path}.")
        else:
            note(f"{self.path} is up to date.")

    def _note(self, facts: Json) -> None:
        """Beside `uploaded`, it has the seq that each folder was last brought up to."""
        path = _note_path(self.data_dir, self.session_id)
        try:
            self.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            (draft := path.with_suffix(".draft")).write_text(json.dumps(_read(path) | facts))
            draft.replace(path)
        except OSError as error:
            note(f"Cannot write {path} ({error.strerror}), so a later --apply starts afresh.")


def _note_path(data_dir: Path, session_id: str) -> Path:
    return data_dir / "folders" / f"{quote(session_id, safe='')}.json"


def _read(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}


def _gzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    packer = zlib.compressobj(1, wbits=31)
    yield from filter(None, map(packer.compress, chunks))
    yield packer.flush()
