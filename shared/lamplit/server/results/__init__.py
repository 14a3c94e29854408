"""Keeps a result to its function's return type. The SDK would send an `Account` whole in the place of a `Public`.

1. Only the declared fields are sent, at every depth, and masked as they are declared.
2. A validator runs only to read a dict or a row into a record, because a second run can change a value.
3. A result that cannot be cut down to its type is an error, which quotes none of its values.
"""
