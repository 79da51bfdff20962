"""Tiny packages and images, and one loopback server that is an index or a registry for them all.

The registry is a fake, written from the OCI distribution specification.
"""

import contextlib
import functools
import gzip
import hashlib
import io
import json
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

from aiohttp import web

from hostler.sandbox.images.formats import architecture

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PROGRAMS = ("bash", "env", "cat", "ls", "find", "rmdir", "mkdir")


def entry(kind, linkname="", **fields):
    return {"type": kind, "linkname": linkname, **fields}


def symlink(target):
    return entry(tarfile.SYMTYPE, target)


def tar(files):
    """Each value is a file's contents, or an `entry`. A list of pairs may repeat a name."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, value in files.items() if isinstance(files, dict) else files:
            info = tarfile.TarInfo(name)
            info.mode = 0o755
            data = value.encode() if isinstance(value, str) else value
            if isinstance(value, dict):
                for field, setting in value.items():
                    setattr(info, field, setting)
                data = b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


@functools.cache
def small_system():
    """The host's bash and a few programs, with their libraries."""
    programs = [shutil.which(name, path="/usr/bin:/bin") for name in PROGRAMS]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    files = {path: Path(path).read_bytes() for path in re.findall(r"(/\S+) \(0x", listing)}
    files |= {f"usr/bin/{Path(path).name}": Path(path).read_bytes() for path in programs}
    return tar(files | {"bin": symlink("usr/bin")})


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def image(*layers, env=()):
    """The blobs by digest, and the index. Layers are compressed with gzip and zstd in turn."""
    blobs = {}

    def add(data, **fields):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        blobs[digest(data)] = data
        return {"digest": digest(data), "size": len(data), **fields}

    platform = {"os": "linux", "architecture": architecture()}
    squeezers = (functools.partial(gzip.compress, compresslevel=1), zstd.compress)
    manifest = {
        "config": add(platform | {"config": {"Env": list(env)}}),
        "layers": [add(squeezers[index % 2](layer)) for index, layer in enumerate(layers)],
    }
    other = add({}, platform={"os": "linux", "architecture": "other"})
    return blobs, json.dumps({"manifests": [other, add(manifest, platform=platform)]}).encode()


def oci_archive(*layers, env=()):
    blobs, index = image(*layers, env=env)
    files = {f"blobs/{name.replace(':', '/')}": data for name, data in blobs.items()}
    return tar(files | {"index.json": index, "oci-layout": "{}"})


class Index:
    """Serves `files` by path, also as a proxy. `asked` lists the paths of all requests."""

    def __init__(self):
        self.files, self.asked = {}, []
        self._runner = web.ServerRunner(web.Server(self._answer, access_log=None))

    async def serve(self, sock):
        await web.SockSite(self._runner, sock).start()

    def add_wheel(self, name, version):
        info = f"{name}-{version}.dist-info"
        files = {
            f"{name}.py": f"def main():\n    print('{name} {version}')\n",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
            f"{info}/RECORD": "",
        }
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for path, text in files.items():
                archive.writestr(path, text)
        self.files[path := f"/wheels/{name}-{version}-py3-none-any.whl"] = buffer.getvalue()
        page = f"/simple/{name}/"
        link = f'<a href="{path}">{Path(path).name}</a>'.encode()
        self.files[page] = self.files.get(page, b"<!DOCTYPE html>") + link

    def add_npm(self, name):
        about = {"name": name, "version": "1.0.0", "bin": {name: "index.js"}}
        code = f"#!/usr/bin/env node\nconsole.log('{name} runs')\n"
        files = {"package/package.json": json.dumps(about), "package/index.js": code}
        self.files[f"/{name}.tgz"] = gzip.compress(tar(files))
        versions = {"1.0.0": about | {"dist": {"tarball": f"{self.url}/{name}.tgz"}}}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.files[f"/npm/{name}"] = json.dumps(listing).encode()

    def add_deb(self, name, files, postinst=""):
        control = (
            f"Package: {name}\nVersion: 99\nArchitecture: all\n"
            "Maintainer: none\nDescription: none\n"
        )
        folders = {str(up) for path in files for up in Path(path).parents} - {"."}
        contents = {f"./{up}": entry(tarfile.DIRTYPE) for up in sorted(folders)}
        scripts = {"./control": control, "./postinst": f"#!/bin/sh -e\n{postinst}\n"}
        parts = {
            "debian-binary": b"2.0\n",
            "control.tar": tar(scripts),
            "data.tar": tar(contents | {f"./{path}": value for path, value in files.items()}),
        }
        self.files[f"/apt/{name}.deb"] = data = b"!<arch>\n" + b"".join(
            f"{part:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(body):<10}`\n".encode() + body
            for part, body in parts.items()
        )
        stanza = f"{control}Filename: {name}.deb\nSize: {len(data)}\nSHA256: {digest(data)[7:]}\n\n"
        self.files["/apt/./Packages"] = self.files.get("/apt/./Packages", b"") + stanza.encode()

    def add_image(self, name, *layers, env=()):
        blobs, index = image(*layers, env=env)
        self.files[f"/v2/{name}/manifests/latest"] = index
        for kind in ("manifests", "blobs"):
            self.files |= {f"/v2/{name}/{kind}/{key}": data for key, data in blobs.items()}

    async def _answer(self, request):
        self.asked.append(path := request.path.replace("/apt/Packages", "/apt/./Packages"))
        if path == "/token":
            return web.json_response({"token": f"for {request.query['scope']}"})
        if match := re.match(r"/v2/(.+)/(manifests|blobs)/", path):
            if request.headers.get("Authorization") != f"Bearer for repository:{match[1]}:pull":
                challenge = f'Bearer realm="{self.url}/token",service="tests"'
                return web.Response(status=401, headers={"WWW-Authenticate": challenge})
            if match[2] == "blobs":
                return web.Response(status=307, headers={"Location": f"/store{path}"})
        if (body := self.files.get(path.removeprefix("/store"))) is None:
            return web.Response(status=404)
        kind = "text/html" if path.endswith("/") else "application/octet-stream"
        return web.Response(body=body, content_type=kind)


@contextlib.asynccontextmanager
async def open_index():
    index = Index()
    await index._runner.setup()
    await index.serve(sock := socket.create_server(("127.0.0.1", 0)))
    index.host = f"127.0.0.1:{sock.getsockname()[1]}"
    index.url = f"http://{index.host}"
    try:
        yield index
    finally:
        await index._runner.cleanup()
