"""The certificate that the web server presents."""

import ssl
from pathlib import Path
from typing import NoReturn

from pithead.errors import InputError
from pithead.settings import Settings


def check_certificate(settings: Settings) -> None:
    """Refuses, before anything has started, the files on which the web server would fail."""
    certificate, key = settings.tls_certificate, settings.tls_key or settings.tls_certificate
    if certificate is None or key is None:
        if key:
            raise InputError("The TLS key needs its certificate: give --tls-certificate or PITHEAD_TLS_CERTIFICATE.")
        return
    if settings.url and not settings.url.startswith("https://"):
        raise InputError(f"With a certificate, PITHEAD_URL must start with https://. It is {settings.url}.")
    for what, file in (("certificate", certificate), ("key", key)):
        try:
            file.open("rb").close()
        except OSError as error:
            raise InputError(f"The TLS {what} {file} cannot be read: {error.strerror}.") from None
    _names_in(certificate)

    def refuse_passphrase() -> NoReturn:
        raise InputError(f"The TLS key {key} has a passphrase. Write a copy without one, with `openssl pkey`.")

    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise InputError(f"The TLS key {key} does not belong to the first certificate in {certificate}.") from None
        if error.reason in (None, "PEM_LIB"):
            raise InputError(f"{key} holds no private key in PEM format. Give one with --tls-key.") from None
        raise InputError(f"The TLS certificate {certificate} cannot be used ({error.reason}).") from None


def certified_host(certificate: Path, listening: str) -> str:
    """A name under which clients will accept the certificate: the one listened on, if it is among them."""
    names = [name for name in _names_in(certificate) if "*" not in name]
    if not names:
        raise InputError(f"The TLS certificate {certificate} names no single host. Set PITHEAD_URL to the address.")
    return listening if listening in names else names[0]


def _names_in(certificate: Path) -> list[str]:
    from cryptography import x509

    try:
        extensions = x509.load_pem_x509_certificates(certificate.read_bytes())[0].extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except ValueError:
        raise InputError(f"{certificate} holds no certificate in PEM format.") from None
    except x509.ExtensionNotFound:
        raise InputError(f"The TLS certificate {certificate} has no subjectAltName, which browsers need.") from None
    return [str(name.value) for name in names if isinstance(name, x509.DNSName | x509.IPAddress)]
