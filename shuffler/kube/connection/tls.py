"""Builds a TLS context that trusts what kubectl trusts, without leaving a private key on disk."""

import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shuffler.errors import InputError


@dataclass(frozen=True, slots=True)
class Trust:
    """Whether to verify the server, and how error messages name the trust."""

    origin: str
    insecure: bool
    authority_field: str = "the certificate-authority"
    pair_fields: str = "the client-certificate and client-key"
    issuer: str = "the cluster"
    check_hostname: bool = True


def tls_context(
    trust: Trust, authority: bytes | None, certificate: bytes | None, key: bytes | None
) -> ssl.SSLContext:
    # Not `create_default_context`: from Python 3.13 it is strict about extensions that many cluster CAs lack.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # The authority may be an intermediate.
    context.hostname_checks_common_name = False
    context.check_hostname = trust.check_hostname and not trust.insecure
    if trust.insecure:
        context.verify_mode = ssl.CERT_NONE
    elif authority is not None:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise InputError(
                f"{trust.origin}: {trust.authority_field} is not a PEM certificate; "
                f"copy it again from {trust.issuer}"
            ) from None
    else:
        context.load_default_certs()
    if certificate is not None:
        try:
            with _nameless_file(certificate) as certificate_file, _nameless_file(key or b"") as key_file:
                # Without a password, OpenSSL would prompt for one on the terminal.
                context.load_cert_chain(certificate_file, key_file, password=b"")
        except ssl.SSLError:
            raise InputError(
                f"{trust.origin}: {trust.pair_fields} are not a matching, unencrypted "
                f"PEM pair; get new ones from {trust.issuer}"
            ) from None
    return context


@contextmanager
def _nameless_file(content: bytes) -> Iterator[str]:
    """`ssl` takes keys only by path. This one is in no directory, so even SIGKILL leaves nothing behind."""
    in_memory = hasattr(os, "memfd_create")  # A pod's file system may be read-only.
    with os.fdopen(os.memfd_create("pem"), "w+b") if in_memory else tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield f"/dev/fd/{file.fileno()}"
