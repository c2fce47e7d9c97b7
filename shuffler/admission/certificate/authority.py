"""The certificate authority that the replicas share. Each signs a leaf of its own with it."""

import ipaddress
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from shuffler.admission.certificate.serving import Certificate
from shuffler.errors import ShufflerError

LIFETIME = timedelta(days=365)
RENEW_BEFORE = timedelta(days=90)
_VALID_FROM = datetime(2000, 1, 1, tzinfo=UTC)  # So that no clock is too far behind the issuer's.
_SIGNS_CERTIFICATES = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=True,
    crl_sign=False,
    encipher_only=False,
    decipher_only=False,
)


@dataclass(frozen=True)
class Authority:
    certificate: x509.Certificate
    key: ec.EllipticCurvePrivateKey = field(repr=False, compare=False)

    @classmethod
    def create(cls, time: datetime) -> Self:
        key = ec.generate_private_key(ec.SECP256R1())
        identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
        name = _name(f"node-shuffler-router-ca-{identifier.digest.hex()[:8]}")
        builder = (
            _builder(name, name, key, time + LIFETIME)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(_SIGNS_CERTIFICATES, critical=True)
            .add_extension(identifier, critical=False)
        )
        return cls(builder.sign(key, SHA256()), key)

    @classmethod
    def parse(cls, stored: bytes, time: datetime) -> Self | None:
        """The reverse of `serialize`. None unless it is an authority that can sign at that time."""
        try:
            certificate = x509.load_pem_x509_certificate(stored)
            certificate.verify_directly_issued_by(certificate)
            signs = certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
            key = serialization.load_pem_private_key(stored, password=None)
        except _UNREADABLE:
            return None
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != certificate.public_key():
            return None
        valid = certificate.not_valid_before_utc <= time < certificate.not_valid_after_utc
        return cls(certificate, key) if signs and valid else None

    @property
    def pem(self) -> bytes:
        """The public part, as it stands in a caBundle."""
        return self.certificate.public_bytes(serialization.Encoding.PEM)

    @property
    def expiry(self) -> datetime:
        return self.certificate.not_valid_after_utc

    def serialize(self) -> bytes:
        """Holds the key."""
        return _with_key(self.certificate, self.key)

    def issue(self, hosts: Collection[str], to: Certificate) -> None:
        """A leaf with a new key. It expires when the authority does."""
        key = ec.generate_private_key(ec.SECP256R1())
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        certificate = (
            _builder(_name("node-shuffler-router"), self.certificate.subject, key, self.expiry)
            .add_extension(x509.SubjectAlternativeName(map(_host, sorted(hosts))), critical=False)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer, critical=False)
            .sign(self.key, SHA256())
        )
        try:
            with tempfile.NamedTemporaryFile() as file:  # `ssl` reads keys only from a path.
                file.write(_with_key(certificate, key))
                file.flush()
                to.serve(Path(file.name), Path(file.name), origin="of the router")
        except OSError as error:
            raise ShufflerError(
                f"cannot load the certificate from a temporary file: {error}; mount a writable /tmp"
            ) from None


_UNREADABLE = (
    ValueError,
    TypeError,  # The key is encrypted.
    InvalidSignature,
    UnsupportedAlgorithm,
    x509.DuplicateExtension,
    x509.ExtensionNotFound,
    x509.InvalidVersion,
)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, expiry: datetime
) -> x509.CertificateBuilder:
    serial = x509.random_serial_number()
    return x509.CertificateBuilder(issuer, subject, key.public_key(), serial, _VALID_FROM, expiry)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _with_key(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey) -> bytes:
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem) + private
