"""A page can outlive a deploy that renames or converts one of its fields.

It then takes that field for empty, and what it adds to it would replace all that the new field holds.
"""

from collections.abc import Set

from lamplit.core.refusals import Refusal, dotted


def refuse_older_names(sent: object, read: object, older_names: Set[str], path: tuple[object, ...] = ()) -> None:
    """`read` is what the model made of `sent`. An object that lacks the new field has nothing to lose."""
    if isinstance(sent, list) and isinstance(read, list):
        for position, (item, its_read) in enumerate(zip(sent, read, strict=False)):
            refuse_older_names(item, its_read, older_names, (*path, position))
    elif isinstance(sent, dict) and isinstance(read, dict):
        for name, part in sent.items():
            if name in read:
                refuse_older_names(part, read[name], older_names, (*path, name))
            elif name in older_names and read.keys() <= sent.keys():
                message = f"Not saved: {dotted([*path, name])} is from an older version of this view. Open it again."
                raise Refusal(message, "invalid_value")
