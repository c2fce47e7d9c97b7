"""Runs a kubeconfig user's `exec` plugin, by client-go's protocol."""

import asyncio
import math
import os
import shutil
import signal
import termios
from collections.abc import Mapping
from contextlib import closing, suppress
from datetime import MINYEAR, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from shuffler.errors import InputError
from shuffler.kube.connection.kubeconfig_file import Exec
from shuffler.kube.connection.provider import Issued, ProviderError, one_line

LONGEST_OUTPUT = 1 << 20
_TIME_TO_DIE = 5.0
# The versions of the protocol, each with its default `interactiveMode`.
_VERSIONS = {"client.authentication.k8s.io/v1": "", "client.authentication.k8s.io/v1beta1": "IfAvailable"}


class _Status(msgspec.Struct, frozen=True, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct, frozen=True, rename="camel"):
    api_version: str
    kind: Literal["ExecCredential", ""] = ""
    status: _Status | None = None


class ExecPlugin:
    if_silent = "check that kubectl can log in without a prompt"

    def __init__(self, origin: str, config: Exec, base: Path, cluster: Mapping[str, object] | None) -> None:
        """A command with a slash is relative to `base`. `cluster` is passed on to the plugin."""
        self.name = f"credential plugin {config.command!r}"
        if config.api_version not in _VERSIONS:
            raise InputError(f"{origin}: the user's exec.apiVersion must be {' or '.join(_VERSIONS)}")
        self._mode = config.interactive_mode or _VERSIONS[config.api_version]
        if self._mode not in ("Never", "IfAvailable", "Always"):
            raise InputError(f"{origin}: set the user's exec.interactiveMode to Never, IfAvailable or Always")
        self._config = config
        self._spec = {} if cluster is None else {"cluster": cluster}
        command = str(base / config.command) if os.sep in config.command else config.command
        found = shutil.which(command)
        if found is None:
            advice = one_line(config.install_hint) or (
                "install it and make it executable, or correct the user's exec.command"
            )
            raise InputError(f"{origin}: cannot find the credential plugin {command!r}; {advice}")
        self._program = found

    async def issue(self) -> Issued:
        with closing(_Output()) as stdout, closing(_Output()) as stderr:
            try:
                status = await self._run(stdout, stderr)
            except (OSError, ValueError) as error:
                raise ProviderError(f"cannot start it: {error}; correct the user's exec entry") from None
            if status:
                complaint = one_line(stderr.read()[-400:].decode(errors="replace"))
                raise ProviderError(
                    f"it exited with status {status}{complaint and ': '}{complaint}; "
                    "check that kubectl can log in"
                )
            return self._decode(stdout.read())

    async def _run(self, stdout: "_Output", stderr: "_Output") -> int:
        config, terminal = self._config, _has_terminal()
        interactive = terminal and self._mode != "Never"
        if self._mode == "Always" and not terminal:
            raise ProviderError("its interactiveMode is Always, and standard input is no terminal")
        modes = termios.tcgetattr(0) if interactive else None
        spec = {**self._spec, "interactive": interactive}
        info = {"kind": "ExecCredential", "apiVersion": config.api_version, "spec": spec}
        process = await asyncio.create_subprocess_exec(
            self._program,
            *config.args,
            env={
                **os.environ,
                **{variable.name: variable.value for variable in config.env},
                "KUBERNETES_EXEC_INFO": msgspec.json.encode(info).decode(),
            },
            stdin=None if interactive else asyncio.subprocess.DEVNULL,
            stdout=stdout.descriptor,
            stderr=None if terminal else stderr.descriptor,  # It may show a prompt, or a link to log in by.
            start_new_session=not interactive,  # So that its children can be killed, but it loses /dev/tty.
        )
        try:
            return await process.wait()
        except asyncio.CancelledError:
            with suppress(ProcessLookupError, PermissionError, TimeoutError):  # Gone, setuid, or stuck.
                (os.kill if interactive else os.killpg)(process.pid, signal.SIGKILL)
                await asyncio.wait_for(process.wait(), _TIME_TO_DIE)
            if modes and _has_terminal():  # It may have turned the echo off, for a password.
                termios.tcsetattr(0, termios.TCSANOW, modes)
            raise

    def _decode(self, output: bytes) -> Issued:
        try:
            credential = msgspec.json.decode(output, type=_ExecCredential)
        except (ValueError, RecursionError) as error:
            raise ProviderError(f"cannot decode its output as an ExecCredential: {error}") from None
        if credential.api_version != self._config.api_version:
            raise ProviderError(
                f"it answered in {credential.api_version!r}, not {self._config.api_version!r}; "
                "upgrade it, or correct the user's exec.apiVersion"
            )
        status = credential.status or _Status()
        certificate, key = status.client_certificate_data, status.client_key_data
        if bool(certificate) != bool(key):
            raise ProviderError("it gave only one of a certificate and its key")
        if not (status.token or certificate):
            raise ProviderError("it gave neither a token nor a certificate and key")
        expiry = status.expiration_timestamp  # The first year is Go's "not set".
        return Issued(
            f"Bearer {status.token.strip()}" if status.token else None,
            certificate.encode() if certificate else None,
            key.encode() if key else None,
            expiry.timestamp() if expiry and expiry.year > MINYEAR else math.inf,
        )


def _has_terminal() -> bool:
    """Whether standard input is a terminal, and ours to read: a job in the background must not prompt."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class _Output:
    """The end of what a process has written to a pipe.

    asyncio's own pipes are waited on until they close, and a plugin may leave a child that holds them open.
    """

    def __init__(self) -> None:
        self._source, self.descriptor = os.pipe()
        self._content = bytearray()
        os.set_blocking(self._source, False)
        asyncio.get_running_loop().add_reader(self._source, self._collect)

    def read(self) -> bytes:
        self._collect()
        return bytes(self._content)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._source)
        os.close(self._source)
        os.close(self.descriptor)

    def _collect(self) -> None:
        with suppress(BlockingIOError):
            self._content += os.read(self._source, LONGEST_OUTPUT)  # No pipe holds more.
        del self._content[:-LONGEST_OUTPUT]
