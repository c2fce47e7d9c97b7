"""Certificates and keys of kinds that trustme does not make."""

from datetime import UTC, datetime, timedelta

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def private_pem(key, encryption=None):
    encryption = encryption or serialization.NoEncryption()
    return trustme.Blob(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    )


class AuthorityWithoutKeyIdentifier:
    """As older clusters have them. trustme's are too well made."""

    def __init__(self):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.cert_pem = self._sign("kubernetes", self._key, x509.BasicConstraints(ca=True, path_length=None))

    def issue_cert(self, name):
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(name, key, x509.SubjectAlternativeName([x509.DNSName(name)]))
        return trustme.LeafCert(private_pem(key).bytes(), certificate.bytes(), [])

    def _sign(self, name, key, extension):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=kubernetes"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        )
        certificate = builder.add_extension(extension, critical=True).sign(self._key, hashes.SHA256())
        return trustme.Blob(certificate.public_bytes(serialization.Encoding.PEM))
