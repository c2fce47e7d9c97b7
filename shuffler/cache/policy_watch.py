"""Watches the policy file. It compares contents, which also notices a ConfigMap's symlink swap."""

import asyncio
from collections.abc import Callable
from functools import partial

from shuffler.api.leader_status import RefusedReload
from shuffler.cache.state import ClusterState
from shuffler.errors import InputError
from shuffler.policy.published import published_problem
from shuffler.policy.source import PolicySource
from shuffler.runtime.logs import Log

log = Log(__name__)

_POLL = 0.5


class PolicyWatch:
    def __init__(self, state: ClusterState, source: PolicySource, *followers: Callable[[], None]) -> None:
        """`followers` bring the rest of the cache into line with a new policy."""
        self._state = state
        self._source = source
        self._followers = followers

    async def run(self) -> None:
        previous = loaded = self._source.first_content
        while self._state.settings.config:
            await asyncio.sleep(_POLL)
            content = await self._state.environment.on_thread(self._source.read)
            if content == previous != loaded:  # Read twice, so that a half-written file is not taken.
                loaded = content
                await self._reload(content)
            previous = content

    async def _reload(self, content: bytes | str) -> None:
        state, before = self._state, self._state.policy
        try:
            policy = await state.environment.on_thread(partial(self._source.load, content))
        except InputError as error:
            problem = published_problem(str(error), state.settings.config or "", content)
            state.refused_reload = RefusedReload(state.clock(), problem)
            state.changed()
            log.warning("Keeping the last good policy", problem=str(error))
            return
        state.policy, state.refused_reload = policy, None
        for follow in self._followers:
            follow()
        state.changed()
        if policy is not before:
            log.info("Reloaded the policy", file=state.settings.config)
            await before.close(keep=policy.framework.handles)
