"""Loading the certificate and the key with which the daemon serves HTTPS."""

from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from django.utils import timezone
from OpenSSL import SSL
from twisted.internet.ssl import ContextFactory

from journal.errors import InvalidInputError
from runners.certificates import Certificate


@dataclass(frozen=True)
class Tls(ContextFactory):
    context: SSL.Context
    certificate: Certificate
    port: int

    @classmethod
    def load(cls, certificate_file: Path | None, key_file: Path | None, port: int) -> "Tls":
        if not (certificate_file and key_file):
            raise InvalidInputError(
                "HTTPS needs both --tls-cert and --tls-key (EMERGE_TLS_CERT, EMERGE_TLS_KEY)."
            )
        own, *issuers = chain = _chain_in(certificate_file)
        try:
            key = load_pem_private_key(_read(key_file), password=None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            raise InvalidInputError(
                f"{key_file} is not a private key in PEM form, with no passphrase."
            ) from None
        if key.public_key() != own.public_key():
            raise InvalidInputError(f"{key_file} is not the key of {certificate_file}.")
        context = SSL.Context(SSL.TLS_SERVER_METHOD)
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        try:
            context.use_certificate(own)
            for issuer in issuers:
                context.add_extra_chain_cert(issuer)
            context.use_privatekey_file(bytes(key_file))
        except SSL.Error as error:
            raise InvalidInputError(f"OpenSSL refuses {certificate_file}: {error}.") from None
        return cls(context, Certificate.of(chain), port)

    def getContext(self) -> SSL.Context:
        return self.context


def _chain_in(file: Path) -> list[x509.Certificate]:
    try:
        chain = x509.load_pem_x509_certificates(_read(file))
    except ValueError:
        raise InvalidInputError(f"{file} is not a certificate in PEM form.") from None
    if (end := chain[0].not_valid_after_utc) < timezone.now():
        raise InvalidInputError(f"The certificate {file} expired on {end:%Y-%m-%d}. Renew it.")
    return chain


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{file} cannot be read: {error.strerror}.") from None
