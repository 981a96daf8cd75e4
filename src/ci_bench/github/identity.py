"""Whether something on GitHub was written with our token."""

import functools

from github import Github, GithubException

from ci_bench.github.retry import is_transient

ACTIONS_BOT = "github-actions[bot]"


class Identity:
    def __init__(self, client: Github) -> None:
        self._client = client

    def is_us(self, login: str) -> bool:
        if self._user_login is not None:
            return login == self._user_login
        # No person's login holds a bracket.
        return login == ACTIONS_BOT or (login.endswith("[bot]") and login == self._app_login)

    @property
    def login(self) -> str:
        return self._user_login or self._app_login or ACTIONS_BOT

    @functools.cached_property
    def _user_login(self) -> str | None:
        """None for the token of Actions or of an app, which may not ask."""
        try:
            return self._client.get_user().login
        except GithubException as error:
            if error.status != 403 or is_transient(error):
                raise
            return None

    @functools.cached_property
    def _app_login(self) -> str | None:
        try:
            _, answer = self._client.requester.graphql_query("query { viewer { login } }", {})
        except GithubException as error:
            if is_transient(error):
                raise
            return None
        return f"{answer['data']['viewer']['login'].removesuffix('[bot]')}[bot]"
