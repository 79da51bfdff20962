"""Clones a repository inside a sandbox, where the gateway signs git's requests in."""

import re
import shlex

from hostler.core.mounts import RepositoryMount
from hostler.sandbox.base import HOME, WORKSPACE, Sandbox
from hostler.sandbox.execute import execute

CLONE_SECONDS = 1800
_ALREADY, _NO_SUCH_COMMIT = 70, 71

# The mark is one of the session's files, so a restore, a fork and a rewind agree with it.
# A clone is made aside and renamed once it is whole, so a crash at any point is mended.
_SCRIPT = f"""
set -e
shopt -s dotglob nullglob
export LC_ALL=C GIT_TERMINAL_PROMPT=0
mark={HOME}/.hostler/cloned/$id draft=$aside/.hostler-clone-$id whole=$aside/.hostler-whole-$id
[[ -e $mark ]] && exit {_ALREADY}
git() {{ command git -c http.lowSpeedLimit=1 -c http.lowSpeedTime=300 "$@"; }}
fetch() {{
  rm -rf "$draft"
  trap 'rm -rf "$draft"' EXIT
  git clone --quiet ${{branch:+"--branch=$branch"}} ${{commit:+--no-checkout}} -- "$url" "$draft"
  if [[ $commit ]]; then
    git -C "$draft" cat-file -e "$commit" 2>/dev/null ||
      git -C "$draft" fetch --quiet origin "$commit" || exit {_NO_SUCH_COMMIT}
    git -C "$draft" checkout --quiet --detach "$commit" || exit {_NO_SUCH_COMMIT}
  fi
  for each in "$draft"/*; do
    taken=$path/${{each##*/}}
    if [[ -e $taken || -L $taken ]]; then echo "$taken is in the way."; exit 1; fi
  done
  mv -T "$draft" "$whole"
}}
origin=$(git config --file "$path/.git/config" remote.origin.url 2>/dev/null) || true
[[ -d $whole || $origin == "$url" ]] || fetch
if [[ -d $whole ]]; then
  mkdir -p "$path"
  if ! mv -T "$whole" "$path" 2>/dev/null; then
    for each in "$whole"/*; do mv -t "$path" "$each"; done
    rmdir "$whole"
  fi
fi
mkdir -p "${{mark%/*}}"
: >"$mark"
"""

# In what git prints. The first that matches counts.
_CAUSES = {
    "clone": r"CONNECT tunnel failed|from proxy after CONNECT",
    "authentication": r"could not read (Username|Password)|Authentication failed|error: 401",
    "forbidden": r"returned error: 403",
    "not_found": r"repository '.*' not found|returned error: 404",
    "checkout": r"Remote branch .* not found",
}
_ADVICE = {
    "clone": "Its host is unreachable, or has a private address that the operator must grant.",
    "authentication": "Its host wants a valid token.",
}


class CloneFailed(Exception):
    """`cause` is authentication, forbidden, not_found, checkout or clone."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


async def clone_once(sandbox: Sandbox, mount: RepositoryMount) -> bool:
    """False if the session has had it before, whatever the agent has done with it since."""
    variables = {
        "id": re.sub(r"\W", "_", mount.id),
        "url": mount.url,
        "path": mount.path,
        "aside": HOME if mount.path.startswith(HOME) else WORKSPACE,  # on the same file system
        "branch": mount.branch or "",
        "commit": mount.commit or "",
    }
    settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    status, output = await execute(sandbox, settings + _SCRIPT, CLONE_SECONDS)
    if status in (0, _ALREADY):
        return status == 0
    if status is None:
        raise CloneFailed("clone", f"It took over {CLONE_SECONDS // 60} minutes.")
    if status == _NO_SUCH_COMMIT:
        raise CloneFailed("checkout", f"It has no commit {mount.commit}.")
    cause = next((name for name, sign in _CAUSES.items() if re.search(sign, output)), None)
    raise CloneFailed(cause or "clone", f"{_ADVICE.get(cause or '', '')} {output}".strip())
