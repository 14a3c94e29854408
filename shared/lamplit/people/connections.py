"""A person's connections to other services: what an export says about them, and revoking them before an erase."""

from collections.abc import Callable
from typing import Any

from botocore.exceptions import ClientError

from lamplit.aws.encryption import Cipher
from lamplit.aws.parameters import Parameters
from lamplit.aws.secrets import Secrets
from lamplit.connections.grant import GRANTS
from lamplit.connections.store import Store
from lamplit.core.errors import ConfigurationError
from lamplit.jobs.info import timestamp
from lamplit.people.holdings import Holdings
from lamplit.storage import Item


def described(item: Item) -> dict[str, Any]:
    """From what is stored in the clear, so an export never decrypts a token."""
    return {"service": item["sk"], "scopes": item["scopes"].split(), "connected_at": timestamp(item["connected_at"])}


def revoke_all(holdings: Holdings, tell: Callable[[str], object]) -> None:
    """A service that does not confirm cannot hold up the erase, which deletes the tokens either way."""
    table, owner = holdings.resources.table, holdings.user.key
    parameters = Parameters(table.name, holdings.resources.ssm)
    for name in [item["sk"] for item in table.query(f"{GRANTS}#{owner}")]:
        if not _revoke(Store(table, Cipher(parameters), name), owner, Secrets(parameters)):
            tell(f"Their access to {name} could not be revoked there. They can remove it in that service's settings.")


def _revoke(store: Store, owner: str, secrets: Secrets) -> bool:
    from lamplit.connections.oauth import OAuth

    try:
        grant = store.grant(owner).read()
        return bool(grant and (OAuth(grant.provider, secrets).revoke(grant.tokens) or grant.has_lapsed))
    except (ConfigurationError, ClientError):  # The client's secret is gone, or the operator may not read it.
        return False
