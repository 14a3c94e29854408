"""Whatever a version of a model writes, it reads back exactly, and the fields that it does not know stay as they were.

Set DEPLOY_HISTORIES to try more of them.
"""

import os
from contextlib import contextmanager
from random import Random

import pytest

from lamplit import App, User
from lamplit.core.caller import acting_as
from lamplit.core.refusals import Refusal
from tests.safety.histories import check_read, edit, new_object, next_version, note_write, random_shape

VERSIONS, DEPLOYS = 5, 8


@contextmanager
def unless_from_before_a_conversion():
    try:
        yield
    except Refusal as refusal:
        if "has converted" not in str(refusal):
            raise


def run_history(seed):
    random = Random(seed)
    shapes = [random_shape(random)]
    while len(shapes) < VERSIONS:
        shapes.append(next_version(random, next_version(random, shapes[-1])))
    versions = [(shape, App("versions").collection("values", shape.model)) for shape in shapes]
    key, (shape, values) = str(seed), random.choice(versions)
    written, record = new_object(random, shape)
    values.put(key, written)
    note_write(shape, written, record)

    def change(value):
        nonlocal written
        check_read(shape, value, record)
        for _ in range(random.randint(0, 3)):
            edit(random, shape, value, record)
        note_write(shape, value, record)
        written = value.model_copy(deep=True)
        return value

    for _ in range(DEPLOYS):
        shape, values = random.choice(versions)
        action = random.choice(["get", "put", "update", "update"])
        with unless_from_before_a_conversion():
            if action == "get":
                check_read(shape, values.get(key).value, record)
                continue
            if action == "put":
                saved = values.get(key)
                values.put(key, change(saved.value), saved.version)
            else:
                values.update(key, change)
            assert values.get(key).value == written
    for shape, values in versions:
        with unless_from_before_a_conversion():
            check_read(shape, values.get(key).value, record)


@pytest.mark.usefixtures("local_stack")
def test_no_history_of_deploys_changes_what_a_version_wrote(subtests):
    with acting_as(User(issuer="https://id.example", subject="alice")):
        for seed in range(int(os.environ.get("DEPLOY_HISTORIES", "40"))):
            with subtests.test(seed=seed):
                run_history(seed)
