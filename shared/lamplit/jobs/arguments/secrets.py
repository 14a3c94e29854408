"""Keeps secrets out of the snapshots that are stored. A validator may have put one in other text, such as a URL."""

from collections.abc import Container, Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from lamplit.jobs.arguments.snapshots import Path, Snapshot, digest_of

_SHORTEST = 4
_SHORTEST_KEY = 8  # A shorter text in an excluded field is likelier to be a word that other values have by chance.
_MOST_SOUGHT = 100
_NOT_TEXT = {"bool", "int", "float", "NoneType", "date", "datetime", "time"}
_GAP = "\0"


class Secrets:
    def __init__(self, published: Container[object]) -> None:
        """A default that is `published` in the tool's schema is no secret, even if one has the same text."""
        self._published = published
        self._whole: set[str] = set()
        self._sought: list[str] = []
        self.removed: dict[Path, Any] = {}

    def know(self, secrets: Iterable[str], possible_keys: Iterable[str]) -> None:
        secrets, possible_keys = dict.fromkeys(secrets), dict.fromkeys(possible_keys)
        self._whole = {it for it in secrets | possible_keys if len(it) >= _SHORTEST}
        sought = [it for it in secrets if it in self._whole] + [it for it in possible_keys if len(it) >= _SHORTEST_KEY]
        forms = {form for it in sought[:_MOST_SOUGHT] for form in (it, *_in_a_url(it))}
        self._sought = sorted(forms, key=lambda it: (-len(it), it))

    def digest_around(self, leaf: Snapshot) -> str | None:
        """The same for leaves that differ only in their secrets. None if it has none."""
        _, class_name, content = leaf
        text = masked = str(content)
        if text in self._whole:
            return digest_of(_GAP)
        for secret in () if class_name in _NOT_TEXT else self._sought:
            masked = masked.replace(secret, _GAP)
        return None if masked == text else digest_of(masked)

    def remove_from(self, snapshot: Snapshot, path: Path, is_a_default: bool = False) -> Snapshot:
        """A default is made before all secrets are known, so nothing of it could be compared."""
        if not (self._whole and isinstance(snapshot, list)):
            return snapshot
        kind, name, content = snapshot
        if kind in ("items", "object"):
            parts = content.items() if kind == "object" else enumerate(content)
            left = {key: self.remove_from(it, (*path, key), is_a_default) for key, it in parts}
            if path and left and (kind == "items" or name == "dict") and not any(left.values()):
                return None  # A collection of secrets is one secret, so a rotation may change its keys.
            return [kind, name, left if kind == "object" else list(left.values())]
        if kind != "leaf" or not (digest := self.digest_around(snapshot)):
            return snapshot
        if not is_a_default and str(content) in self._published:
            return snapshot
        self.removed[path] = content
        return None if is_a_default else ["masked", name, digest]


def _in_a_url(secret: str) -> list[str]:
    text = secret.encode(errors="replace")
    return [quote(text), quote(text, safe=""), quote_plus(text)]
