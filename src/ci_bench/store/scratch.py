"""A throwaway bare repository that reaches the user's remote as their own repository would."""

import os
import re
from pathlib import Path

from ci_bench.errors import UsageError
from ci_bench.git.command import git, git_bytes
from ci_bench.git.origin import Setting, environment_with_token
from ci_bench.git.repository import Repository

_CONNECTING = re.compile(
    r"(credential|http|url|ssh|protocol)\..*"
    r"|core\.(sshcommand|askpass|gitproxy)"
    r"|remote\.origin\.(url|pushurl|proxy|proxyauthmethod|uploadpack|receivepack)"
)
_UNDISTURBED = [("core.hooksPath", os.devnull), ("gc.auto", "0"), ("maintenance.auto", "false")]
# For a remote on this machine we start the serving side, and so can choose how it behaves.
_LOCAL_SERVING = [
    (
        "remote.origin.uploadpack",
        "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true "
        "-c pack.window=0 -c pack.compression=1 upload-pack",  # No network, so pack lightly.
    ),
    ("remote.origin.receivepack", "git -c receive.denyCurrentBranch=ignore receive-pack"),
]


class Scratch:
    """Its `origin` is the user's, or the user's repository itself where that has no remote."""

    def __init__(self, root: Path, folder: Path) -> None:
        # Git runs in the user's root, where relative addresses and key files make sense.
        self._root = Repository.require(root).root
        object_format = git(self._root, "rev-parse", "--show-object-format")
        git(folder, "init", "--bare", "--template=", f"--object-format={object_format}")
        settings = _connection_settings(self._root, folder) + _UNDISTURBED
        self._environment = environment_with_token(settings) | {"GIT_DIR": str(folder.resolve())}

    def git(self, *args: str, stdin: bytes = b"") -> str:
        return git(self._root, *args, stdin=stdin, env=self._environment)

    def git_bytes(self, *args: str, stdin: bytes = b"") -> bytes:
        return git_bytes(self._root, *args, stdin=stdin, env=self._environment)


def _connection_settings(root: Path, scratch: Path) -> list[Setting]:
    # Global settings apply already, unless an includeIf ties them to the user's folder.
    # They must not come twice: a server refuses a repeated header.
    applied = set(_scoped_settings(scratch))
    settings = [
        (key, value)
        for scope, key, value in _scoped_settings(root)
        if _CONNECTING.fullmatch(key) and (scope, key, value) not in applied
    ]
    remotes = git(root, "remote").split()
    if "origin" in remotes:
        address = git(root, "remote", "get-url", "origin")
    elif remotes:
        raise UsageError(
            f"a branch store lives on the remote origin, and {root} has only {', '.join(remotes)}"
        )
    else:
        address = str(root)
        settings.append(("remote.origin.url", address))
    if address.startswith("file://") or os.path.isdir(root / address):  # noqa: PTH112 (never raises)
        chosen = {key for key, _ in settings}
        settings += [(key, value) for key, value in _LOCAL_SERVING if key not in chosen]
    return settings


def _scoped_settings(repository: Path) -> list[tuple[str, str, str]]:
    fields = git(repository, "config", "--list", "--show-scope", "-z").split("\0")[:-1]
    settings = []
    for scope, setting in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        settings.append((scope, key, value if has_value else "true"))
    return settings
