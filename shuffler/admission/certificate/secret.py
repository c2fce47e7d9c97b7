"""The certificate that looks after itself: an authority in a Secret, which the webhooks are made to trust.

Every replica does all of it. Each write names the version that it was based on, so one of them wins.
"""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from shuffler.admission.certificate import trust
from shuffler.admission.certificate.authority import RENEW_BEFORE, Authority
from shuffler.admission.certificate.rotation import Periods, Rotation
from shuffler.admission.certificate.serving import Certificate
from shuffler.admission.certificate.trust import Configuration, Webhook
from shuffler.errors import ShufflerError
from shuffler.kube.client import Client, busy_delay, named
from shuffler.kube.errors import ConflictError, StatusError
from shuffler.kube.reflector import Handlers, Reflector
from shuffler.kube.resources import Resource
from shuffler.runtime.environment import PRODUCTION
from shuffler.runtime.logs import Log
from shuffler.runtime.retry import Failure
from shuffler.runtime.supervision import run_all
from shuffler.runtime.timing import Wakeup, now
from shuffler.settings import Settings
from shuffler.units import format_time

log = Log(__name__)

_PERIODS = Periods()
_REST = 0.05  # Between passes, so that a program that undoes our writes cannot make us spin.


class CertificateSecret:
    def __init__(
        self,
        certificate: Certificate,
        client: Client,
        namespace: str,
        settings: Settings,
        periods: Periods = _PERIODS,
    ) -> None:
        self._certificate, self._client, self._namespace = certificate, client, namespace
        self._secrets = trust.SECRETS.within(namespace)
        self._rotation = Rotation(periods)
        self._wakeup = Wakeup()
        self._served: Authority | None = None  # The issuer of the leaf that is served.
        self._hosts: set[str] = set()  # That leaf's.
        self._errors: list[ShufflerError] = []  # Of this pass.
        watched: dict[str, Resource[Any]] = {trust.SECRET: self._secrets, **trust.CONFIGURATIONS}
        handlers = Handlers[Any](add=self._wakeup.notice, delete=self._wakeup.notice)
        self._watches = [
            Reflector(client, resource, handlers, settings.watch_timeout, field_selector=named(name))
            for name, resource in watched.items()
        ]

    async def run(self) -> None:
        await run_all(self._reconcile_for_ever, *(watch.run for watch in self._watches))

    async def _reconcile_for_ever(self) -> None:
        failures = 0
        while True:
            self._errors.clear()
            with self._attempt():
                await self._reconcile()
            failures = failures + 1 if self._errors else 0
            await asyncio.sleep(max([_REST, *(busy_delay(error) or 0 for error in self._errors)]))
            retry = now() + PRODUCTION.backoff(Failure.REQUEST, failures)
            await self._wakeup.wait(retry if failures else self._rotation.next_look)

    async def _reconcile(self) -> None:
        # The watches only wake us. An authority enters the Secret before any caBundle, so by reading afresh
        # and in this order we never take another replica's new authority for an old one, and drop it.
        try:
            configurations = await trust.read_configurations(self._client)
        except ShufflerError as error:
            self._rotation.lose_touch()
            if not self._served:
                self._certificate.obstacle = _explain(error)
            raise
        newest = await self._newest()
        webhooks = [
            each for configuration in configurations for each in configuration.calling(self._namespace)
        ]
        self._rotation.observe(newest.pem if newest else None, [each.bundle for each in webhooks], now())
        with self._attempt():
            self._serve(newest if self._rotation.may_serve_newest else self._served, webhooks)
        for configuration in configurations:
            with self._attempt():
                await self._set_bundles(configuration)
        self._certificate.obstacle = self._obstacle(webhooks)

    async def _newest(self) -> Authority | None:
        """The Secret's. One that is due, and that we fail to replace, is still good."""
        authority = None
        with self._attempt():
            secret = await self._client.get(self._secrets, trust.SECRET)
            time = self._certificate.clock()
            authority = Authority.parse(secret.authority, time) if secret else None
            if authority is None or time >= authority.expiry - RENEW_BEFORE:
                new = Authority.create(time)
                await trust.store_authority(self._client, self._secrets, secret, new.serialize())
                log.info("Made a certificate authority", secret=trust.SECRET, expires=format_time(new.expiry))
                return new
        return authority

    def _serve(self, authority: Authority | None, webhooks: Sequence[Webhook]) -> None:
        hosts = {each.host for each in webhooks}
        if authority == self._served:
            hosts |= self._hosts  # An API server may not have seen a change of name yet.
        if authority and (authority, hosts) != (self._served, self._hosts):
            authority.issue(hosts, self._certificate)
            self._served, self._hosts = authority, hosts
            expiry = format_time(authority.expiry)
            log.info("Serving a new certificate", hosts=",".join(sorted(hosts)), expires=expiry)

    async def _set_bundles(self, configuration: Configuration) -> None:
        served = self._served.pem if self._served else None
        changes = {
            each.name: wanted
            for each in configuration.calling(self._namespace)
            if (wanted := self._rotation.wanted(each.bundle, served)) != each.bundle
        }
        if changes:
            await trust.set_bundles(self._client, configuration, changes)
            log.info("Set caBundle", of=configuration.name, authorities=max(map(len, changes.values())))

    def _obstacle(self, webhooks: Sequence[Webhook]) -> str | None:
        """A failure leaves us ready while what we serve is trusted, since members cannot bind without us."""
        failure = next((_explain(each) for each in self._errors if not isinstance(each, ConflictError)), None)
        if self._served:
            trusted = all(self._served.pem in each.bundle for each in webhooks)
            return f"caBundle does not trust our certificate: {failure}" if failure and not trusted else None
        if not webhooks:
            return (
                f"no webhook of {' or '.join(trust.CONFIGURATIONS)} calls a router in namespace "
                f"{self._namespace}; install them, or give --cert-dir"
            )
        return failure or "waiting for the API server to see caBundle"

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        """The pass goes on after a failure, and is made again soon."""
        try:
            yield
        except ShufflerError as error:
            self._errors.append(error)
            if not isinstance(error, ConflictError):  # Another replica was first.
                log.recurring("Cannot look after the certificate; retrying", problem=_explain(error))


def _explain(error: ShufflerError) -> str:
    if isinstance(error, StatusError) and error.status == HTTPStatus.FORBIDDEN:
        return f"{error}; install the router's Secret and RBAC as the chart has them, or give --cert-dir"
    return str(error)
