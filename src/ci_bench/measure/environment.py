"""Which environment variables the project's code gets. It must never see a token."""

import json
import os
import re
from pathlib import Path

from ci_bench.worker.process_state import worker_variables
from ci_bench.worker.withheld import WATCH_VARIABLE

_OF_THE_JOB = re.compile(
    r"ACTIONS_.*|GIT_CONFIG_.*|GIT_(DIR|INDEX_FILE|WORK_TREE)"
    r"|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY|TOKEN)"
)
_TOKEN = re.compile(r"(.*_)?TOKEN")
_NEEDED_BY_BENCHMARKS = {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}

_SECRET_INPUT = re.compile(
    r"(?<![A-Z])(TOKEN|KEY|PAT|AUTH|PASS)(?![A-Z])|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK"
)
_PLAIN_INPUT = re.compile(r"[\w .,:/+=*~()\[\]-]*")
"""A size, a shape or a path, but no `user:password@` and no query."""
_LIKE_A_KEY = re.compile(r"[A-Za-z0-9]{20}|[0-9A-Fa-f-]{32}")
_LONG_WORD = re.compile(r"[\w+/-]{20,}")
"""With digits and both cases of letters, this may be a key in base 64."""
_OF_A_TOKENIZER = re.compile(r"(.*_)?(PAD|BOS|EOS|EOT|UNK|SEP|CLS|MASK)_TOKEN")
_LONGEST_WORD = 15
_PLAIN_TOKEN = re.compile(r"-?\d{0,5}|[<\[][|/]?[A-Za-z_]{1,24}\d{0,3}\|?[>\]]")
"""A small number, or a marker such as `<pad>`, `[CLS]` or `<|endoftext|>`."""
_SHORTEST_SECRET = 8
_LOOK_UPS = "withheld.log"


def without_tokens() -> dict[str, str]:
    withheld = _withheld()
    return {name: value for name, value in os.environ.items() if name not in withheld}


def withheld_from_the_user() -> list[str]:
    """Name the variables that are withheld although the user, and not the job, has set them."""
    return sorted(name for name in _withheld() if not _is_of_the_job(name))


def watch_variables(scratch: Path) -> dict[str, str]:
    """Return the variables that make workers note, in `scratch`, what they look for in vain."""
    withheld = withheld_from_the_user()
    return {WATCH_VARIABLE: json.dumps([str(scratch / _LOOK_UPS), withheld])} if withheld else {}


def looked_for(scratch: Path) -> list[str]:
    """Name the withheld variables that some worker has looked for."""
    log = scratch / _LOOK_UPS
    names = os.fsdecode(log.read_bytes()).splitlines() if log.exists() else []
    return [name for name in withheld_from_the_user() if name in names]


def worker_environment() -> dict[str, str]:
    environment = without_tokens() | worker_variables()
    environment["PYTHONUNBUFFERED"] = "1"  # Then a crash loses no output.
    environment.pop("PYTHONSAFEPATH", None)  # Workers find ci_bench in their starting folder.
    if entries := environment.get("PYTHONPATH"):
        # Workers start in another folder.
        absolute = (str(Path(entry).absolute()) for entry in entries.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    return environment


def user_fixed_hash_seed() -> bool:
    return os.environ.get("PYTHONHASHSEED", "") not in ("", "random")


def _withheld() -> set[str]:
    variables = dict(os.environ)
    secret = {name for name, value in variables.items() if _may_be_secret(name, value)}
    tokens = [
        value
        for name, value in variables.items()
        if name in secret and _TOKEN.fullmatch(name) and len(value) >= _SHORTEST_SECRET
    ]
    github_token = variables.get("GITHUB_TOKEN") or None
    return secret | {
        name
        for name, value in variables.items()
        if value == github_token
        or (name.startswith("INPUT_") and any(token in value for token in tokens))
    }


def _may_be_secret(name: str, value: str) -> bool:
    if _is_of_the_job(name):
        return True
    if _TOKEN.fullmatch(name):
        is_a_word = _OF_A_TOKENIZER.fullmatch(name) and len(value) <= _LONGEST_WORD
        return not (name in _NEEDED_BY_BENCHMARKS or is_a_word or _PLAIN_TOKEN.fullmatch(value))
    if name.startswith("INPUT_"):  # This is how GitHub gives an action its inputs.
        return bool(_SECRET_INPUT.search(name.upper())) or not _is_plain(value)
    return False


def _is_plain(value: str) -> bool:
    is_mixed = any(
        all(re.search(kind, word) for kind in ("[A-Z]", "[a-z]", "[0-9]"))
        for word in _LONG_WORD.findall(value)
    )
    return bool(_PLAIN_INPUT.fullmatch(value)) and not (is_mixed or _LIKE_A_KEY.search(value))


def _is_of_the_job(name: str) -> bool:
    # Some runners also pass our own Action's inputs, such as `size`, under GitHub's names.
    ours = os.environ.get(f"CI_BENCH_{name.replace('-', '_')}")
    is_our_input = name.startswith("INPUT_") and ours == os.environ[name]
    is_the_jobs_token = name == "INPUT_TOKEN" and os.environ[name] == os.environ.get("GITHUB_TOKEN")
    return bool(_OF_THE_JOB.fullmatch(name)) or is_our_input or is_the_jobs_token
