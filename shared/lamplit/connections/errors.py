"""Why a caller has no token."""

from lamplit.connections.provider import Provider
from lamplit.core import refusals
from lamplit.core.refusals import Refusal

CHECK_FIRST = "This stopped where it needed the account, so check what it would repeat before you start it again."


class NotConnected(Refusal):
    """When a tool ends with this, the caller is asked to connect."""

    def __init__(self, provider: Provider, *, was_required: bool = False) -> None:
        """`was_required` is for a check that comes before the work."""
        super().__init__(
            f"The user's {provider.title} account is not connected, or its access has ended. "
            f"Call connect_{provider.name}. {'Then start this again.' if was_required else CHECK_FIRST}",
            "not_connected",
        )


class OtherUserNotConnected(Refusal):
    """The caller is not asked, because connecting their own account would change nothing."""

    def __init__(self, provider: Provider) -> None:
        super().__init__(
            f"This acts for another user, whose {provider.title} account is not connected. Only they can connect it.",
            "not_connected",
        )


class Reconnected(Refusal):
    """The provider named another account, or none."""

    def __init__(self, provider: Provider) -> None:
        super().__init__(
            f"The user connected {provider.title} anew since this was begun, and that may be another account. "
            f"{CHECK_FIRST}",
            "reconnected",
        )


class ForeignAddress(Refusal):
    """It is no crash, because the address may come from the caller or from a document."""

    def __init__(self, provider: Provider, origin: str) -> None:
        super().__init__(
            f"The user's {provider.title} token is not sent to {origin}. If that address is the service's own, the "
            f"developer must add it to api_urls of the connection {provider.name}.",
            "forbidden",
        )


class Unavailable(refusals.Unavailable):
    def __init__(self, provider: Provider) -> None:
        super().__init__(f"The sign-in service of {provider.title} is not answering. Try again shortly.")


class ReplyLost(Unavailable):
    """The provider may have acted on the request."""


class GrantRefused(Exception):
    """The provider will give no tokens for this code or refresh token."""
