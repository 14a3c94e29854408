"""A ledger from plain rows, and short ways to run a generation."""

from datetime import date, timedelta
from decimal import Decimal

from botocore.exceptions import ClientError

from lamplit_app.revenue.quarters import months_of, quarter_of
from lamplit_app.revenue.sales import Line, Sales
from lamplit_app.revenue.source import Ledger
from tests.jobs.faults import Faults, Unreachable


def ledger_of(rows, *, currency="USD", sample=False, fiscal_start=1):
    """A source for rows of (month, region, product, amount). Each month that has a row is complete."""
    lines = [Line(month, region, product, Decimal(amount)) for month, region, product, amount in rows]

    class Rows(Ledger):
        def __init__(self):
            self.quarters = list({quarter_of(line.month, fiscal_start) for line in lines})
            self.currency, self.sample, self.fiscal_start = currency, sample, fiscal_start

        def sales(self, quarter):
            found = [line for line in lines if quarter_of(line.month, fiscal_start) == quarter]
            months = {line.month for line in found}
            days = (date.fromisoformat(f"{min(months)}-01") + timedelta(offset) for offset in range(92))
            return Sales(found, [day for day in days if f"{day:%Y-%m}" in months])

    return Rows


def every_month(quarter, amounts, product=""):
    """Rows that give each region its amount in every month of the quarter."""
    return [(month, region, product, amount) for month in months_of(quarter) for region, amount in amounts.items()]


def status(client, job):
    return client.call("get_generation", id=job["id"]).data


def finish(client, tool, **arguments):
    """Call a tool, work the queue off, and return the job as it ended."""
    job = client.call(tool, arguments).data
    client.jobs.finish()
    return status(client, job)


def kill_the_worker_after_an_order(client, provider, tool):
    """The job as it ends, when its first worker can write nothing once the provider has taken the order."""
    job = client.call(tool, prompt="A lamp").data

    def fail_once_ordered(operation):
        if provider.orders:
            raise Unreachable

    faults = Faults()
    faults.before = fail_once_ordered
    client.jobs.receive()[0].run()
    faults.clear()
    client.advance(300)
    client.jobs.sweep()
    client.jobs.finish()
    return status(client, job)


def refuse_once(operation):
    """As AWS does when a deploy has changed the role before the function. Returns the refusals still to come."""
    left = [ClientError({"Error": {"Code": "AccessDenied"}}, operation)]

    def before(called):
        if left and called == operation:
            raise left.pop()

    Faults().before = before
    return left


def refusal(client, tool, **arguments):
    """The words with which a call is refused before anything is queued."""
    result = client.call(tool, arguments)
    assert result.is_error
    assert client.jobs.pending() == 0
    return result.text


def report(client, format, **arguments):
    """The result and the content of a report on 2026-Q2."""
    job = finish(client, "generate_report", **{"quarter": "2026-Q2", "format": format} | arguments)
    assert job["status"] == "succeeded", job
    return job["result"], client.download(job["url"])
