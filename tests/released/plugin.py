"""The plugin that the stored policy file names."""


class Prefer:
    def __init__(self, scheduler):
        self._preferred = scheduler

    def score(self, node, scheduler):
        return int(scheduler.name == self._preferred)
