"""`python -m benchmarks.sweep`: one sweep of many jobs whose messages were lost.

botocore builds, signs and parses every call, but a stand-in answers it after a fixed delay. The emulator would be
slower than the sweep.
"""

import argparse
import json
import math
import os
import time
from collections import Counter
from types import SimpleNamespace

from botocore.awsrequest import AWSResponse

from lamplit import App, aws, clock
from lamplit.core.caller import acting_as
from lamplit.core.user import User
from lamplit.jobs.due import WATCHED
from lamplit.jobs.record import new_id
from lamplit.jobs.sweep import sweep

NOWHERE = "http://127.0.0.1:9"
INDEX_KEYS = ("pk", "sk", "due_shard", "due_at")


class StandIn:
    def __init__(self):
        self.items, self.operations, self.delay = {}, [], 0

    def __call__(self, request, event_name, **_):
        operation = event_name.rpartition(".")[2]
        self.operations.append(operation)
        time.sleep(self.delay)
        sent = request.body if isinstance(request.body, bytes) else request.body.read()
        body = json.dumps(self.reply(operation, json.loads(sent))).encode()
        return AWSResponse("", 200, {}, SimpleNamespace(stream=lambda: [body]))

    def reply(self, operation, request):
        if operation in ("TransactWriteItems", "PutItem"):
            item = request.get("Item") or request["TransactItems"][0]["Put"]["Item"]
            self.items[item["sk"]["S"]] = item
        elif operation == "Query":
            found = self.items.values() if request["ExpressionAttributeValues"][":shard"]["S"] == WATCHED else ()
            return {"Items": [{name: item[name] for name in INDEX_KEYS} for item in found]}
        elif operation == "BatchGetItem":
            [(table, asked)] = request["RequestItems"].items()
            return {"Responses": {table: [self.items[key["sk"]["S"]] for key in asked["Keys"]]}}
        return {}


def main(jobs, delay):
    os.environ.update(
        AWS_ENDPOINT_URL=NOWHERE,
        AWS_REGION="us-east-1",
        AWS_ACCESS_KEY_ID="local",
        AWS_SECRET_ACCESS_KEY="local",
        AWS_EC2_METADATA_DISABLED="true",
        LAMPLIT_TABLE="sweep",
        LAMPLIT_QUEUE_URL=f"{NOWHERE}/queue",
    )
    aws.session().register("before-send", stand_in := StandIn())
    app = App("sweep")
    app.job(name="work")(lambda: None)
    with acting_as(User(issuer="bench", subject="ada")):
        first = app.jobs.submit(app.jobs.types["work"], b"{}", {}).id
    item = json.dumps(stand_in.items.pop(first))
    stand_in.items = {(job_id := new_id()): json.loads(item.replace(first, job_id)) for _ in range(jobs)}

    stand_in.operations, stand_in.delay = [], delay
    clock.offset += 120
    started, processor = time.monotonic(), time.process_time()
    counts = sweep(app.jobs.store, math.inf, has_kit_jobs=False)
    print(f"{counts} in {time.monotonic() - started:.1f} s, {time.process_time() - processor:.1f} s of processor time")
    print(dict(Counter(stand_in.operations)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--delay", type=float, default=0.005, help="seconds for each AWS call")
    main(**vars(parser.parse_args()))
