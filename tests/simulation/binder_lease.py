"""All that a controller sees of a binder: its Lease."""

import asyncio
from contextvars import Context

from shuffler.kube.election import BINDER_LEASE_NAME
from shuffler.kube.wire import format_micro_time

DURATION = 15
_PERIOD = 4


class BinderLease:
    def __init__(self, api, collection, clock):
        self._api, self._collection, self._clock = api, collection, clock
        self._timer = None

    @property
    def leading(self):
        return self._timer is not None

    def lead(self, skew=0):
        self.crash()
        self._write("binder", skew)
        self._timer = asyncio.get_running_loop().call_later(_PERIOD, self.lead, skew, context=Context())

    def crash(self):
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def release(self):
        self.crash()
        self._write("", 0)

    def uninstall(self):
        self.release()
        self._api.delete(self._collection, BINDER_LEASE_NAME)

    def _write(self, holder, skew):
        renewed = format_micro_time(self._clock(skew))
        spec = {"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": DURATION}
        if BINDER_LEASE_NAME in self._api.objects[self._collection]:
            self._api.patch(self._collection, BINDER_LEASE_NAME, {"spec": spec})
        else:
            self._api.create(self._collection, {"metadata": {"name": BINDER_LEASE_NAME}, "spec": spec})
