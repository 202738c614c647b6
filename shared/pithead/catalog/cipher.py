"""Encrypts the catalog's secrets with a key that is not in it, so that no dump holds them."""

import base64
import hashlib
import secrets

from cryptography.fernet import Fernet, InvalidToken

from pithead.errors import ConflictError
from pithead.privacy import write_secret
from pithead.settings import Settings


class Cipher:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def encrypt(self, text: str) -> str:
        """Call it while writing to the catalog, where processes take turns, so that only one of them makes a key."""
        return _fernet(self._key() or self._new_key()).encrypt(text.encode()).decode()

    def decrypt(self, encrypted: str) -> str | None:
        """None if the key is missing, or is another than the one that encrypted it."""
        try:
            return _fernet(key).decrypt(encrypted).decode() if (key := self._key()) else None
        except InvalidToken:
            return None

    def _key(self) -> str:
        file = self._settings.key_file
        return (self._settings.secret_key or (file.read_text() if file.exists() else "")).strip()

    def _new_key(self) -> str:
        # Outside `pithead up`, other machines would lack the file, and a container would lose it.
        if self._settings.database_url and not self._settings.running():
            raise ConflictError(
                "Connections are stored encrypted, which takes a key. Set PITHEAD_SECRET_KEY to the same random text "
                "for the web server and every coordinator, such as one from `openssl rand -hex 32`."
            )
        write_secret(self._settings.key_file, key := secrets.token_hex(32))
        return key


def _fernet(key: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(key.encode()).digest()))
