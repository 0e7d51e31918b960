"""What a runner needs to know of the daemon's TLS certificate."""

import base64
import hashlib
import ipaddress
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


@dataclass(frozen=True)
class Certificate:
    # Its key's digest, as curl's --pinnedpubkey takes it.
    pin: str
    # As PEM, the end of its chain if that signed itself. Blank where an authority is relied on.
    root: str
    names: frozenset[str]

    @classmethod
    def of(cls, chain: list[x509.Certificate]) -> "Certificate":
        own, last = chain[0], chain[-1]
        key = own.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        try:
            listed = own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            names = [name.value for name in listed]
        except x509.ExtensionNotFound:
            common = own.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
            names = [name.value for name in common if not _is_address(str(name.value))]
        return cls(
            pin=f"sha256//{base64.b64encode(hashlib.sha256(key).digest()).decode()}",
            root=last.public_bytes(Encoding.PEM).decode() if last.issuer == last.subject else "",
            names=frozenset(str(name).lower() for name in names),
        )

    def covers(self, host: str) -> bool:
        return bool({host, f"*.{host.partition('.')[2]}"} & self.names)


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
