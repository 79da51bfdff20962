"""Skills, zips and workspaces for tests."""

import io
import tarfile
import zipfile


def skill_md(name, description="Greets people.", body="Say hello.", **header):
    more = "".join(f"{key}: {value}\n" for key, value in header.items())
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n\n{body}\n"


def zip_of(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return buffer.getvalue()


async def fill(http, chat, files, links=None):
    """Gives the session a workspace, as `hostler run --workspace` does."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for path, text in files.items():
            info, data = tarfile.TarInfo(path), text.encode()
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
        for path, target in (links or {}).items():
            info = tarfile.TarInfo(path)
            info.type, info.linkname = tarfile.SYMTYPE, target
            tar.addfile(info)
    answer = await http.post(f"/v1/oma/sessions/{chat.id}/workspace", content=buffer.getvalue())
    assert answer.status_code == 200, answer.text


async def warnings(chat):
    return [record["message"] for record in await chat.records("notice")]
