"""Whom we trust, and how we prove who we are."""

import ssl
import tempfile

import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from shuffler.errors import InputError
from shuffler.kube.connection.kubeconfig import load_config
from shuffler.kube.connection.tls import Trust, tls_context
from shuffler.kube.errors import UnreachableError
from tests.kube.connection.certificates import AuthorityWithoutKeyIdentifier, private_pem
from tests.kube.connection.kubeconfigs import certificate_user, encoded, send_once


async def test_an_authority_without_a_key_identifier_is_trusted_and_still_checked(
    serve, kubeconfig, monkeypatch
):
    server = await serve(name="api.test", issuer=AuthorityWithoutKeyIdentifier())
    cluster = server.cluster | {"tls-server-name": "api.test"}
    assert (await send_once(kubeconfig(cluster))).status == 200

    stranger = {"certificate-authority-data": encoded(AuthorityWithoutKeyIdentifier().cert_pem)}
    for change in stranger, {"tls-server-name": "other.test"}:
        with pytest.raises(UnreachableError, match="certificate is not trusted"):
            await send_once(kubeconfig(cluster | change))

    def as_python_3_13_would(*arguments):
        context = tls_context(*arguments)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr("shuffler.kube.connection.credentials.tls_context", as_python_3_13_would)
    with pytest.raises(UnreachableError, match="certificate is not trusted"):
        await send_once(kubeconfig(cluster))


async def test_an_intermediate_authority_is_enough(serve, kubeconfig, authority):
    server = await serve(issuer=authority.create_child_ca())
    assert (await send_once(kubeconfig(server.cluster))).status == 200


async def test_an_ipv6_server_is_reached(serve, kubeconfig):
    server = await serve(host="::1")
    assert (await send_once(kubeconfig(server.cluster))).status == 200


async def test_an_unknown_authority_is_refused_unless_verification_is_off(serve, kubeconfig):
    server = await serve()
    cluster = {"server": server.cluster["server"]}
    with pytest.raises(UnreachableError, match="certificate is not trusted"):
        await send_once(kubeconfig(cluster, {"token": "secret"}))
    assert server.requests == []
    assert (await send_once(kubeconfig(cluster | {"insecure-skip-tls-verify": True}))).status == 200


@pytest.mark.parametrize("has_memfd", [True, False])
async def test_a_client_certificate_is_presented_and_its_key_never_has_a_name_on_disk(
    serve, kubeconfig, authority, tmp_path, monkeypatch, has_memfd
):
    server = await serve()
    path = kubeconfig(server.cluster, certificate_user(authority.issue_cert("me.test")))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if not has_memfd:
        monkeypatch.delattr("os.memfd_create", raising=False)
    files_while_loading = []
    load = ssl.SSLContext.load_cert_chain

    def watched_load(*arguments, **options):
        files_while_loading.extend(map(str, tmp_path.iterdir()))
        load(*arguments, **options)

    monkeypatch.setattr(ssl.SSLContext, "load_cert_chain", watched_load)
    assert (await send_once(path)).body == b"me.test"
    assert files_while_loading == [path]


async def test_a_rejected_client_certificate_is_unreachable(serve, kubeconfig):
    server = await serve()
    with pytest.raises(UnreachableError, match=f"cannot reach {server.cluster['server']}: "):
        await send_once(kubeconfig(server.cluster, certificate_user(trustme.CA().issue_cert("me.test"))))


def test_a_key_that_is_foreign_encrypted_or_garbage_is_bad_input(kubeconfig, authority):
    leaf = authority.issue_cert("me.test")
    own_key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
    encrypted = private_pem(own_key, serialization.BestAvailableEncryption(b"passphrase"))
    settings = load_config(kubeconfig({"server": "https://127.0.0.1"}))
    for key in authority.private_key_pem.bytes(), encrypted.bytes(), b"garbage":
        with pytest.raises(InputError, match="not a matching, unencrypted PEM pair"):
            tls_context(
                Trust(settings.origin, settings.insecure),
                authority.cert_pem.bytes(),
                leaf.cert_chain_pems[0].bytes(),
                key,
            )
