"""The issuer's keys, and the verifiers that hold them. It does without the SDK, so that it can be loaded first."""

import json
import threading
import time
from functools import lru_cache

from aws_lambda_powertools.utilities.auth.jwt import JWTVerifier, exceptions

from lamplit.auth.config import SignInConfig
from lamplit.auth.verifier import CognitoVerifier
from lamplit.core.errors import ConfigurationError
from lamplit.core.work import outside_work

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
KEYS_KEPT_SECONDS = 300
# A token with an unknown key refetches the keys at most this often: soon enough for a rotation,
# yet made-up tokens cannot flood the issuer.
KEY_REFETCH_SECONDS = 5

_fetched_early: dict[SignInConfig, "Keys"] = {}


def keys_for(config: SignInConfig) -> "Keys":
    return _fetched_early.pop(config, None) or Keys(config)


def fetch_early(config: SignInConfig) -> None:
    """Wait for the issuer in a thread, while this one goes on importing."""
    keys = _fetched_early[config] = Keys(config)
    if not config.static_keys:
        threading.Thread(target=outside_work()(keys.have_ready), name="lamplit-keys", daemon=True).start()


class Keys:
    def __init__(self, config: SignInConfig) -> None:
        self._config = config
        self._trusted_until = time.time() + KEYS_KEPT_SECONDS
        # The audience is the server's URL, which only a request reveals. The verifiers share one key cache.
        self._verifier_for = lru_cache(maxsize=8)(self._new_verifier)
        try:
            # Any audience will do to find bad settings, and to load the HTTP client, at start-up.
            self._verifier_for(config.issuer)
        except ValueError as error:
            raise ConfigurationError(f"LAMPLIT_ISSUER or LAMPLIT_JWKS is not usable: {error}.") from error

    def verifier(self, url: str, *, for_seconds: float = 0) -> JWTVerifier:
        # Powertools ages its keys by the monotonic clock, which may stand still while an instance is frozen.
        if self._trusted_until <= time.time() + for_seconds:
            self._forget()
        return self._verifier_for(url)

    def have_ready(self, for_seconds: float = 0) -> None:
        """Fetch them now, unless those at hand will last that long."""
        try:
            self.verifier(self._config.issuer, for_seconds=for_seconds).prefetch()
        except exceptions.JWKSFetchError:
            self._forget()  # Powertools would refuse the next request without asking the issuer again.

    def _forget(self) -> None:
        self._verifier_for.cache_clear()
        self._trusted_until = time.time() + KEYS_KEPT_SECONDS

    def _new_verifier(self, url: str) -> JWTVerifier:
        config = self._config
        # Cognito's keys have a fixed address, which saves a cold start one round trip.
        skips_discovery = config.cognito and not config.static_keys
        # Not the `cognito` preset: it pins one client id, and each assistant has its own.
        return (CognitoVerifier if config.cognito else JWTVerifier)(
            issuer=config.issuer,
            audience=list(config.audiences) or url,
            algorithms=ALGORITHMS,
            jwks=json.loads(config.static_keys) if config.static_keys else None,
            jwks_uri=f"{config.issuer}/.well-known/jwks.json" if skips_discovery else None,
            jwks_max_age_seconds=KEYS_KEPT_SECONDS,
            unknown_kid_cooldown_seconds=KEY_REFETCH_SECONDS,
        )
