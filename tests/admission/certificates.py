"""Files for `--cert-dir`."""

import trustme


def write_certificate(directory, authority=None, **validity):
    certificate = (authority or trustme.CA()).issue_cert("127.0.0.1", **validity)
    certificate.private_key_pem.write_to_path(directory / "tls.key")
    certificate.cert_chain_pems[0].write_to_path(directory / "tls.crt")
