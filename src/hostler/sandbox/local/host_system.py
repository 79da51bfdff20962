"""Lets a build change the host's /usr, in an overlay, although the files there are root's.

In a user namespace, an overlay refuses to change a folder or replace a file whose owner is not
mapped. So a first sandbox, without the overlay, makes folders of our own to lie over the host's,
and puts the files that apt will replace into the upper layer.
"""

import re
from pathlib import Path

from hostler.sandbox import recipes
from hostler.sandbox.base import Recipe
from hostler.sandbox.local import rootfs
from hostler.sandbox.local.layers import DPKG, SKELETON, UPPER
from hostler.sandbox.recipes import Step

_SOURCES = ("apt/sources.list", "apt/sources.list.d/*")
_ETC = """
    apt/trusted.gpg* apt/keyrings apt/preferences* dpkg/origins debconf.conf ld.so.conf*
    adduser.conf login.defs pam.d shells ucf.conf
""".split()  # noqa: SIM905

_FOLDERS = f"""
cd /usr
list() {{ find "$@" -type d -perm -o=rx -print0 2>/dev/null || :; }}
{{ list . "$@"; list local -maxdepth 5; }} | (cd {SKELETON} && xargs -0 mkdir -p)
"""

# The triggers of the host's packages would rewrite its files, which cannot be done.
_DATABASE = f"""
mkdir -p /var/lib/dpkg/{{info,updates,triggers,parts}} /var/lib/apt/lists/partial /var/log/apt \\
    /var/cache/{{debconf,apt/archives/partial}} /etc/apt/{{sources.list.d,preferences.d}} \\
    /etc/{{init.d,default}} /var/lib/ucf {UPPER}/sbin
touch /var/lib/dpkg/triggers/{{File,Unincorp}}
cd {DPKG}
for name in status diversions alternatives arch triggers/ldconfig; do
    [[ ! -e $name ]] || cp -r --parents $name /var/lib/dpkg
done
find {DPKG}/info -type f -exec ln -st /var/lib/dpkg/info {{}} +
for name in passwd group; do
    cut -d: -f1 /etc/$name | sed 's/.*/^&:/' | grep -vf - /usr/share/base-passwd/$name.master \\
        | sed 's/:\\*:/:x:/' >/tmp/$name
    cat /tmp/$name >>/etc/$name
done
printf '#!/bin/sh\\nexit 101\\n' >{UPPER}/sbin/policy-rc.d
chmod +x {UPPER}/sbin/policy-rc.d
"""

_DOWNLOAD = f"""
{recipes.APT_INSTALL} --download-only "$@"
mkdir /tmp/old
ln -s {UPPER} /tmp/old/usr
for name in bin sbin lib lib32 lib64; do
    [[ ! -L /$name ]] || {{ mkdir -p {UPPER}/$name; ln -s {UPPER}/$name /tmp/old/$name; }}
done
shopt -s nullglob
for package in /var/cache/apt/archives/*.deb; do
    dpkg-query -s "$(dpkg-deb -f "$package" Package)" &>/dev/null || continue
    dpkg-deb --fsys-tarfile "$package" | tar -xC /tmp/old --keep-directory-symlink
done
"""


def uses_apt(recipe: Recipe) -> bool:
    if recipe.packages.get("apt"):
        return True
    return has_dpkg() and any(re.search(r"\b(apt|dpkg)\b", c) for c in recipe.setup_commands)


def has_dpkg() -> bool:
    return Path("/var/lib/dpkg/status").exists()


def copy_apt_settings(root: Path) -> None:
    """The host's sources and keys, without its logins, proxies and hooks."""
    rootfs.copy_etc(root, [*_SOURCES, *_ETC])
    for path in (path for pattern in _SOURCES for path in (root / "etc").glob(pattern)):
        if path.is_file() and not path.is_symlink():
            path.write_bytes(re.sub(rb"://[^/\s]*@", b"://", path.read_bytes()))


def first_steps(recipe: Recipe) -> list[Step]:
    if not uses_apt(recipe):
        return [Step("", _FOLDERS, ("-maxdepth", "2"))]
    steps = [Step("", _FOLDERS), Step("", _DATABASE), Step("apt: update", recipes.APT_UPDATE)]
    if names := recipe.packages.get("apt"):
        steps.append(Step("apt: download", _DOWNLOAD, tuple(names)))
    return steps
