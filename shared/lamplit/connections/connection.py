"""`app.connection`: another service, which the app calls as the current user."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from lamplit.aws.encryption import Cipher
from lamplit.aws.secrets import Secrets
from lamplit.connections.access import Access
from lamplit.connections.errors import NotConnected, Reconnected
from lamplit.connections.grant import Grant
from lamplit.connections.provider import Provider
from lamplit.connections.store import Store
from lamplit.core.acting import acts_for_another_user
from lamplit.core.caller import require_user
from lamplit.core.errors import ConfigurationError
from lamplit.core.work import current_work
from lamplit.storage import Table
from lamplit.telemetry import report

if TYPE_CHECKING:
    import httpx2

    from lamplit.connections.oauth import OAuth


class Connection:
    """Each method acts for the caller, in a call or a job. They block, so async code runs them in a thread."""

    def __init__(self, provider: Provider, table: Table) -> None:
        self.provider = provider
        self.store = Store(table, Cipher(), provider.name)

    def token(self, *, rejected: str | None = None) -> str:
        """The caller's access token. If they have none, this raises a `ToolError` that asks them to connect.

        Args:
            rejected: A token that the service has just answered with 401. It is renewed although it has not expired.
        """
        from lamplit.connections.cookies import tie_cookies_to

        grant = self._access().working_grant(rejected)
        require_user()  # Again, because a renewal can outlast the call.
        self._keep_to(grant)
        tie_cookies_to(grant.tokens.access)
        return grant.tokens.access

    @cached_property
    def auth(self) -> httpx2.Auth:
        """For httpx2's `auth=`, sync or async. It sends the token of whoever is calling, and renews it after a 401."""
        from lamplit.connections.bearer import Bearer

        return Bearer(self.provider, self.token)

    def require(self) -> None:
        """For `Resolve(crm.require)`, which asks the caller to connect before a tool runs or a job is queued."""
        try:
            self._keep_to(self._access().working_grant(None, will_be_sent=False))
        except NotConnected:
            raise NotConnected(self.provider, was_required=True) from None

    def is_connected(self) -> bool:
        """As far as is known here. A grant that was revoked at the service shows only when it is next used."""
        return bool((grant := self._access().grant()) and grant.is_alive)

    def disconnect(self) -> bool:
        """Forget the caller's tokens. Returns False if the service may still count them as valid."""
        if (grant := self.store.remove(require_user().key)) is None:
            return True
        try:
            # After a move to another host, the tokens are the old one's and the client's secret is the new one's.
            return self.provider.has_the_host_of(grant.provider) and self.oauth().revoke(grant.tokens)
        except ConfigurationError as error:
            report("grant not revoked", error=error, connection=self.provider.name)
            return False

    def oauth(self) -> OAuth:
        from lamplit.connections.oauth import OAuth

        return OAuth(self.provider, Secrets(), is_declared=True)

    def _keep_to(self, grant: Grant) -> None:
        """A job may act for any number of other users, and its record has no room for all their grants."""
        work, account = current_work.get(), grant.account or grant.id
        if work and not acts_for_another_user() and not work.whole.keeps_to(self.provider.name, account):
            raise Reconnected(self.provider)

    def _access(self) -> Access:
        return Access(self.provider, self.store.grant(require_user().key), self.oauth)
