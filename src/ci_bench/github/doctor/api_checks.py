"""The checks that ask GitHub: the Action's address, the runners, and the rules on branches.

Some answers are only for administrators. What the token cannot see is reported as unknown.
"""

import base64
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar
from urllib.parse import quote

from ci_bench.config.settings import GitHubSettings, is_self_hosted
from ci_bench.github.api import Api, Model, Operation, RefusedError
from ci_bench.github.doctor.file_checks import records_baselines, store_branch
from ci_bench.github.doctor.findings import Finding, State
from ci_bench.github.doctor.workflow_files import REUSABLE_STAGE, Use, labels_in, load_yaml
from ci_bench.github.job import Label
from ci_bench.model.record import Record
from ci_bench.setup.init.action_reference import UNKNOWN_REPOSITORY
from ci_bench.store.branch import how_to_exempt

Answer = TypeVar("Answer")

_READING = Operation("read the repository", "contents: read")
_AS_ADMINISTRATOR = "run this with an administrator's token"
_ACTIONS_SETTINGS = "Settings > Actions > General"
_REMOTE_ACTION = re.compile(r"([\w-]+/[\w.-]+)(/[^@]*)?@(.+)")
# The store's pushes add one unsigned commit each. These rules cannot refuse that.
_HARMLESS_RULES = {"deletion", "non_fast_forward", "required_linear_history", "copilot_code_review"}


class _Owner(Record):
    login: str
    type: str = "User"


class _Repository(Record):
    owner: _Owner
    private: bool
    default_branch: str


class _File(Record):
    content: str


class _Policy(Record):
    enabled: bool
    allowed_actions: str = "all"
    sha_pinning_required: bool = False


class _SelectedActions(Record):
    github_owned_allowed: bool = False
    verified_allowed: bool = False
    patterns_allowed: list[str] = []


class _Access(Record):
    access_level: str


class _Approval(Record):
    approval_policy: str


class _Runner(Record):
    name: str
    status: str
    labels: list[Label]


class _Rule(Record):
    type: str
    ruleset_id: int | None = None
    ruleset_source: str = ""


class _Protection(Record):
    enabled: bool = False


class _Branch(Record):
    protection: _Protection = _Protection()


def _if_visible(read: Callable[[], Answer]) -> Answer | None:
    """Return the answer, or None if there is no such thing or the token may not see it."""
    try:
        return read()
    except RefusedError as error:
        if error.http_status not in (403, 404, 409, 422):
            raise
        return None


class ApiChecks:
    def __init__(self, api: Api, uses: Sequence[Use], settings: GitHubSettings) -> None:
        self._api, self._uses, self._settings = api, uses, settings
        self._repository = api.get(f"/repos/{api.repository}", _Repository, _READING)

    def findings(self) -> Iterator[Finding]:
        for address in dict.fromkeys(use.uses for use in self._uses):
            if _REMOTE_ACTION.fullmatch(address) and not address.startswith(UNKNOWN_REPOSITORY):
                yield self._check_address(address)
        yield self._check_policy()
        wanted = self._wanted_labels()
        yield from map(self._check_runner, wanted)
        if not self._repository.private:
            yield from self._check_forks(any(map(is_self_hosted, wanted)))
        recording = filter(records_baselines, self._uses)
        for branch in dict.fromkeys(filter(None, map(store_branch, recording))):
            yield self._check_data_branch(branch)
        yield from self._check_merge_queue()

    def _get(self, path: str, model: type[Model], **query: str) -> Model | None:
        return _if_visible(lambda: self._api.get(path, model, _READING, **query))

    def _list(self, path: str, model: type[Model], under: str = "") -> list[Model] | None:
        return _if_visible(lambda: list(self._api.paginate(path, model, _READING, under=under)))

    def _check_address(self, address: str) -> Finding:
        parts = _REMOTE_ACTION.fullmatch(address)
        assert parts
        name, path, ref = parts.groups()
        source = self._get(f"/repos/{name}", _Repository)
        if source is None:
            text = f"the repository {name} does not exist, or this token cannot see it"
            return Finding("PROBLEM", "action", text, "push your copy of ci-bench there")
        is_reusable = (path or "").endswith(".yml")
        file_name = path if is_reusable else f"{path or ''}/action.yml"
        file = self._get(f"/repos/{name}/contents{file_name}", _File, ref=ref)
        if file is None:
            text = f"{name} has no {file_name[1:]} at {ref}"
            return Finding("PROBLEM", "action", text, "push that commit or tag, or name another")
        if not is_reusable and (lacking := self._unknown_inputs(address, file)):
            text = f"{address} is older than the workflow: it has no input {', '.join(lacking)}"
            return Finding("PROBLEM", "action", text, "name the commit that you installed")
        if source.private and name.casefold() != self._api.repository.casefold():
            return self._check_private_action(address, name, source)
        return Finding("ok", "action", f"{address} exists")

    def _unknown_inputs(self, address: str, file: _File) -> list[str]:
        action = load_yaml(address, base64.b64decode(file.content).decode(errors="replace"))
        declared = action.get("inputs", ()) if isinstance(action, dict) else ()
        given = {name for use in self._uses if use.uses == address for name in use.inputs}
        return sorted(name for name in given if name not in declared)

    def _check_private_action(self, address: str, name: str, source: _Repository) -> Finding:
        if not self._repository.private:
            text = f"{name} is private, and a public repository cannot use a private action"
            return Finding("PROBLEM", "action", text, f"make {name} public")
        fix = f"in {name}, under {_ACTIONS_SETTINGS} > Access, share it; or make it public"
        access = self._get(f"/repos/{name}/actions/permissions/access", _Access)
        if access is None:
            text = f"{name} is private, and this token cannot see whether it is shared"
            return Finding("unknown", "action", text, fix)
        same_owner = source.owner.login == self._repository.owner.login
        if access.access_level == "enterprise" or (access.access_level != "none" and same_owner):
            return Finding("ok", "action", f"{address} exists, and is shared with this repository")
        return Finding("PROBLEM", "action", f"{name} is private, and not shared with this one", fix)

    def _check_policy(self) -> Finding:
        policy = self._get("actions/permissions", _Policy)
        if policy is None:
            text = "this token cannot see which actions the repository allows"
            return Finding("unknown", "policy", text, _AS_ADMINISTRATOR)
        if not policy.enabled:
            return Finding("PROBLEM", "policy", "Actions are off", f"see {_ACTIONS_SETTINGS}")
        used = {one for use in self._uses for one in (use.uses, *use.other_actions)}
        remote = sorted(one for one in used if _REMOTE_ACTION.fullmatch(one))
        loose = [one for one in remote if not re.search(r"@[0-9a-f]{40}$|\.yml@", one)]
        if policy.sha_pinning_required and loose:
            text = f"actions must be pinned by commit, and {', '.join(loose)} is not"
            return Finding("PROBLEM", "policy", text, "write the whole commit id after the @")
        own = f"{self._repository.owner.login}/".casefold()
        foreign = [one for one in remote if not one.casefold().startswith(own)]
        selected: _SelectedActions | None = _SelectedActions()
        if policy.allowed_actions == "selected":
            selected = self._get("actions/permissions/selected-actions", _SelectedActions)
        refused = [one for one in foreign if not (selected and _allows(selected, one))]
        if policy.allowed_actions == "all" or not refused:
            return Finding("ok", "policy", "the repository allows the workflow's actions")
        text = f"the repository's list of allowed actions does not name {', '.join(refused)}"
        is_sure = selected is not None and not selected.verified_allowed
        fix = f"allow them under {_ACTIONS_SETTINGS}"
        return Finding("PROBLEM" if is_sure else "unknown", "policy", text, fix)

    def _wanted_labels(self) -> list[tuple[str, ...]]:
        wanted = []
        for use in self._uses:
            if use.stage in ("plan", REUSABLE_STAGE):
                wanted += [machine.labels for machine in self._settings.fleet.values()]
            elif use.stage in ("measure", "both"):
                wanted += [use.labels, *(labels_in(entry.get("labels")) for entry in use.matrix)]
        return list(dict.fromkeys(tuple(labels) for labels in wanted if labels))

    @functools.cached_property
    def _runner_lists(self) -> list[list[_Runner] | None]:
        owner = self._repository.owner
        paths = ["actions/runners"]
        paths += [f"/orgs/{owner.login}/actions/runners"] * (owner.type == "Organization")
        return [self._list(path, _Runner, under="runners") for path in paths]

    def _check_runner(self, labels: tuple[str, ...]) -> Finding:
        shown = f"[{', '.join(labels)}]"
        if not is_self_hosted(labels):
            if any("latest" in label for label in labels):
                text = f"{shown} moves to new images, with another Python and other hardware"
                return Finding("note", "runners", text, "name a version, such as ubuntu-24.04")
            return Finding("ok", "runners", f"{shown} is one of GitHub's")
        matching = [
            runner
            for listed in self._runner_lists
            for runner in listed or ()
            if all(any(own.is_named(label) for own in runner.labels) for label in labels)
        ]
        if online := [runner.name for runner in matching if runner.status == "online"]:
            return Finding("ok", "runners", f"{shown} is online: {', '.join(online)}")
        if matching:
            text = f"{shown} is offline: {', '.join(runner.name for runner in matching)}"
            return Finding("PROBLEM", "runners", text, "start its service")
        if None in self._runner_lists:
            text = f"this token cannot list all runners, and sees none with {shown}"
            return Finding("unknown", "runners", text, _AS_ADMINISTRATOR)
        # GitHub's larger runners, and scale sets, are in neither list.
        state: State = "PROBLEM" if "self-hosted" in labels else "unknown"
        text = f"no runner has all of the labels {shown}, so its job would wait for a day"
        return Finding(state, "runners", text, "register one under Settings > Actions > Runners")

    def _check_forks(self, has_own_machines: bool) -> Iterator[Finding]:
        if not any("workflow_run" in use.events for use in self._uses if use.stage != "dashboard"):
            text = "a fork's pull request gets no comment and no status"
            yield Finding("note", "forks", text, "run `ci-bench init --forks`")
        if not has_own_machines:
            return
        approval = self._get("actions/permissions/fork-pr-contributor-approval", _Approval)
        fix = f"under {_ACTIONS_SETTINGS}, require approval for all external contributors"
        if approval is None:
            yield Finding("unknown", "forks", "this token cannot see who needs approval", fix)
        elif approval.approval_policy == "all_external_contributors":
            yield Finding("ok", "forks", "a fork's code reaches your machines only once approved")
        else:
            yield Finding(
                "PROBLEM", "forks", "a fork can run code on your machines unapproved", fix
            )

    def _rules_on(self, branch: str) -> list[_Rule] | None:
        return self._list(f"rules/branches/{quote(branch, safe='')}", _Rule)

    def _check_data_branch(self, name: str) -> Finding:
        rules, branch = self._rules_on(name), self._get(f"branches/{quote(name, safe='')}", _Branch)
        harmless = _HARMLESS_RULES | ({"creation"} if branch else set())
        if blocking := [rule for rule in rules or () if rule.type not in harmless]:
            listed = ", ".join(
                f"{rule.type} (ruleset {rule.ruleset_id} of {rule.ruleset_source})"
                for rule in blocking
            )
            # A rule on names, paths or sizes refuses only some pushes.
            is_sure = not all(re.search("pattern|file", rule.type) for rule in blocking)
            text = f"rules {'will' if is_sure else 'may'} refuse the pushes to {name}: {listed}"
            state: State = "PROBLEM" if is_sure else "unknown"
            return Finding(state, "data branch", text, how_to_exempt(name))
        if branch and branch.protection.enabled:
            text = f"a branch protection rule covers {name}, and may refuse the pushes"
            return Finding("unknown", "data branch", text, how_to_exempt(name))
        if rules is None:
            # GitHub answers so for a private repository on a plan that has no rules.
            return Finding("note", "data branch", f"GitHub shows this token no rules on {name}")
        created = "" if branch else ", which the first push to the default branch creates"
        return Finding("ok", "data branch", f"no ruleset refuses pushes to {name}{created}")

    def _check_merge_queue(self) -> Iterator[Finding]:
        branch = self._repository.default_branch
        has_queue = any(rule.type == "merge_queue" for rule in self._rules_on(branch) or ())
        if has_queue and not any("merge_group" in use.events for use in self._uses):
            text = f"{branch} has a merge queue, which would wait for a required status in vain"
            yield Finding("PROBLEM", "events", text, "delete the workflows and run `ci-bench init`")


def _allows(selected: _SelectedActions, action: str) -> bool:
    def matches(pattern: str) -> bool:
        return fnmatchcase(action.casefold(), pattern.strip("! ").casefold())

    matching = [pattern for pattern in selected.patterns_allowed if matches(pattern)]
    by_github = selected.github_owned_allowed and action.startswith(("actions/", "github/"))
    return (by_github or bool(matching)) and not any(one.startswith("!") for one in matching)
