"""Slow work that outlives a request.

`record` and `transitions` are the state machine, and `store` makes each step durable. `tools` and `tasks` show a job
to the two kinds of client. `worker`, `run`, `cleanup`, `lease` and `results` run it, and only the worker imports them.
`signals` wake a job through its `mailbox`.
"""

from lamplit.core.refusals import Retry
from lamplit.jobs.config import JobConfig, JobOptions
from lamplit.jobs.info import JobInfo
from lamplit.jobs.job import Job
from lamplit.jobs.service import Jobs

__all__ = ["Job", "JobConfig", "JobInfo", "JobOptions", "Jobs", "Retry"]
