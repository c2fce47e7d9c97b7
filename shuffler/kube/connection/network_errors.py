"""Why a request failed, in our own words: aiohttp's can quote its headers or a proxy's password."""

import os
import ssl

import aiohttp

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)  # With TimeoutError.


def describe(error: BaseException, trust_fields: str) -> str:
    """`trust_fields` are the settings to check if the peer's certificate is not trusted."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return describe(error.certificate_error, trust_fields)
        case aiohttp.ClientConnectorDNSError():
            return f"cannot resolve {error.host}"
        case aiohttp.ClientConnectorError():
            return describe(error.os_error, trust_fields)
        case ssl.SSLCertVerificationError():
            reason = error.verify_message.rstrip(".")
            return f"its certificate is not trusted ({reason}); check {trust_fields}"
        case ssl.SSLError():
            return f"TLS failed ({error.reason or 'connection closed'})"
        case aiohttp.ClientOSError(__cause__=ssl.SSLError() as cause):
            return describe(cause, trust_fields)
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status}"
        case aiohttp.ClientResponseError():
            return "the answer is not HTTP"
        case ValueError() | aiohttp.NonHttpUrlClientError():
            return "its address is not an http:// or https:// URL"
        case OSError(errno=int(number)):
            return os.strerror(number).lower()
        case _:
            return "the connection ended before the answer did"
