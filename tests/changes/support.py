"""Folders as plain values, and git as the judge of what differs between them."""

import io
import os
import subprocess
import tarfile

GIT = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


class Link(str):
    """A symlink to this target."""


class Program(bytes):
    """An executable file."""


def git(folder, *words, stdin=None, check=True):
    argv = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, words)]
    done = subprocess.run(argv, cwd=folder, env=GIT, input=stdin, capture_output=True)
    assert not (check and done.returncode), done.stderr
    return os.fsdecode(done.stdout)


def commit(folder):
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First", "--allow-empty"]):
        git(folder, *words)


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            path.symlink_to(content)
        else:
            path.write_bytes(content)
            path.chmod(0o755 if isinstance(content, Program) else 0o644)
    return folder


def typed(files):
    return {name: (type(content), content) for name, content in files.items()}


def read(folder):
    """For comparing with `typed`. It leaves out the folder's own .git."""
    files = {}
    for path in folder.rglob("*"):
        if (name := str(path.relative_to(folder))).partition("/")[0] == ".git":
            continue
        if path.is_symlink():
            files[name] = Link(os.readlink(path))
        elif path.is_file():
            files[name] = (Program if path.stat().st_mode & 0o100 else bytes)(path.read_bytes())
    return typed(files)


def tar_of(files, mode="w"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Link):
                member.type, member.linkname = tarfile.SYMTYPE, str(content)
                tar.addfile(member)
            else:
                member.size = len(content)
                member.mode = 0o755 if isinstance(content, Program) else 0o644
                tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()
