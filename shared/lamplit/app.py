"""`App`: the SDK's server with the right defaults for Lambda. It only composes the kit's parts."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

from mcp.server.apps import Apps
from mcp.server.extension import Extension
from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.lowlevel.server import LifespanResultT
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ResourceNotFoundError
from mcp_types import InputRequiredResult, Resource
from pydantic import AnyUrl, BaseModel

from lamplit import aws
from lamplit.auth import SignIn
from lamplit.auth.claim_rules import check_settable
from lamplit.aws.secrets import Secrets
from lamplit.core.acting import ActingFor
from lamplit.core.errors import ConfigurationError
from lamplit.core.settings import settings
from lamplit.core.sharing import SharedBy, Team
from lamplit.core.user import User
from lamplit.files.links import Finder, LinkRoute
from lamplit.files.uploads import UploadConfig, Uploads
from lamplit.http.app import MAX_CALL_SECONDS, HttpApp
from lamplit.http.endpoint import Endpoint
from lamplit.http.router import Router
from lamplit.runtime.http_handler import HttpHandler
from lamplit.runtime.instance import Instance
from lamplit.server.access import admitted
from lamplit.server.lifespan import Lifespan
from lamplit.server.quotas import Period, Quota
from lamplit.server.server import F, Server, declaring
from lamplit.server.supervisor import Supervisor
from lamplit.server.tools import ToolOptions, with_ui
from lamplit.storage import Table, teams
from lamplit.storage.catalogue import Catalogue
from lamplit.storage.collection import MAX_BYTES, Collection
from lamplit.storage.model_versions import Model
from lamplit.views import Page, Pages, Views, ViewState

# A feature is imported by the method that declares it, so that an app which has none starts without it.
if TYPE_CHECKING:
    from lamplit.connections.connection import Connection
    from lamplit.connections.provider import ConnectionOptions
    from lamplit.events import Event, EventOptions, Events
    from lamplit.http.asgi import AsgiApp
    from lamplit.jobs import JobConfig, JobOptions, Jobs
    from lamplit.jobs.config import ScheduleOptions
    from lamplit.jobs.tools import JobTools
    from lamplit.runtime.worker_handler import WorkerHandler


class App(Server[LifespanResultT]):
    """An MCP server for Lambda. Other options are those of the SDK's `MCPServer`.

    Args:
        public: Serve without sign-in when no issuer is configured.
        jobs: The limits of this app's jobs, and the names of their tools.
        uploads: How large a file may be, and how much each user may have stored.
        events: Offer the event `job.finished`, although the app declares none of its own.
    """

    def __init__(
        self,
        name: str | None = None,
        *args: Any,
        public: bool = False,
        jobs: "JobConfig | None" = None,
        uploads: UploadConfig | None = None,
        events: bool = False,
        **options: Any,
    ) -> None:
        table = Table()
        super().__init__(name, *args, public=public, table=table, **options)
        self.team_claims: set[str] = set()
        self.dev_setup: list[Callable[[], object]] = []
        self.connections: dict[str, Connection] = {}
        self._has_own_extensions = bool(self.lowlevel.extensions)
        self._job_config = jobs
        self._collections = Catalogue(table)
        self._uploads = Uploads(self.name, self._tools, table, uploads or UploadConfig())
        self._tools.on_added.append(self._uploads.notice)
        self._pages = Pages(self.name, self.add_resource, lambda: self._uploads.are_used)
        self._views = Views(self._tools, self.table)
        self.events = self._start_events() if events else None

    @cached_property
    def jobs(self) -> "Jobs":
        from lamplit.jobs import JobConfig, Jobs
        from lamplit.jobs.store import Store

        config = self._job_config or JobConfig()
        jobs = Jobs(Store(self.table, config), config, self.team_claims)
        jobs.before_submit.append(self._uploads.keep_for_a_job)
        jobs.before_save.append(self._uploads.keep_for_a_checkpoint)
        jobs.before_signal.append(self._uploads.refuse_in_a_signal)
        jobs.before_run.append(self._uploads.check_for_a_job)
        return jobs

    @property
    def claims(self) -> list[str]:
        """Every claim that some collection or quota is shared by."""
        return sorted(self.team_claims)

    # Declaring

    def view(
        self,
        page: str | Page,
        *,
        state: type[BaseModel] | None = None,
        keep: timedelta = timedelta(days=90),
        daily_bytes: int | None = None,
        summary: Callable[[Any], str] | None = None,
        **options: Unpack[ToolOptions],
    ) -> Callable[[F], F]:
        """Declare a tool whose result the host shows in `page`.

        Args:
            state: What each open view stores. Every field needs a default.
            keep: How long after its last save the state expires.
            daily_bytes: How much one user's state may grow in a day, over all of their views of this tool.
            summary: Turns the result into the text that the model reads, in place of its JSON.
        """
        if callable(page):
            raise TypeError('Name the HTML file, as in @app.view("chart.html").')

        def declare(fn: Callable[..., Any]) -> None:
            meta = self._showing(page, fn, options.get("meta"))
            self._views.add(self._tools.add(fn, **options | {"meta": meta}), state, keep, summary, daily_bytes)

        return declaring(declare)

    def job(  # type: ignore[misc]
        self, name: str | None = None, *, view: str | Page | None = None, **options: Unpack["JobOptions"]
    ) -> Callable[[F], F]:
        """Declare a tool that answers at once with a job id, and runs in the worker."""
        if callable(name):
            raise TypeError("Write @app.job(), with the parentheses.")
        if groups := admitted(options.pop("groups", None)):
            options["groups"] = groups

        def declare(fn: Callable[..., Any]) -> None:
            meta = self._showing(view, fn, options.get("meta"), shows_files=True) if view else options.get("meta")
            self._job_tools.add(fn, name or fn.__name__, **options | {"meta": meta})

        return declaring(declare)

    def schedule(
        self,
        cron: str,
        *,
        timezone: str = "UTC",
        name: str | None = None,
        catch_up: int = 100,
        **options: Unpack["ScheduleOptions"],
    ) -> Callable[[F], F]:
        """Run the function as a job, once for each time that `cron` names. After an outage, for the last `catch_up`."""
        if callable(cron):
            raise TypeError('Say when, as in @app.schedule("0 7 * * MON").')
        add = self.jobs.schedules.add
        return declaring(lambda fn: add(fn, name or fn.__name__, cron, timezone, catch_up, self.public, **options))

    def collection(
        self,
        name: str,
        model: type[Model],
        *,
        shared_by: SharedBy = None,
        indexes: Mapping[str, Sequence[str]] | None = None,
        max_bytes: int = MAX_BYTES,
    ) -> Collection[Model]:
        """Values of `model`, kept until they are deleted.

        Args:
            shared_by: The claim that names a user's team, or `EVERYONE`. Without it, each user has their own values.
            indexes: The name and the fields of each order in which `find` can give them.
            max_bytes: How much each user or team may keep.
        """
        files = self._uploads.of_collection(model, shared_by)
        collection = Collection(self.table, name, model, shared_by, indexes, max_bytes, files)
        self._collections.add(collection)
        self._note_sharing(shared_by)
        return collection

    def quota(self, name: str, limit: int, *, per: Period, shared_by: SharedBy = None) -> Quota:
        """An amount that each user may spend in each period. With `shared_by`, each team or everyone together."""
        quota = Quota(self.table, name, limit, per, shared_by)
        self._note_sharing(shared_by)
        return quota

    def connection(self, name: str, **options: Unpack["ConnectionOptions"]) -> "Connection":
        """Another service, which this app calls as each user once they have allowed it through OAuth."""
        from lamplit.connections.declaring import declare

        self.connections[name] = declare(self, self._tools, name, options)
        return self.connections[name]

    def secret(self, name: str) -> str:
        """What `lamplit secrets set` stored. Call this where the value is used, so that a new one takes effect."""
        return Secrets().get(name)

    def event(self, name: str, model: type[Model], **options: Unpack["EventOptions"]) -> "Event[Model]":
        """Something that clients can subscribe to, and are then told of by webhook. Experimental."""
        self.events = self.events or self._start_events()
        options["groups"] = admitted(options.get("groups"))
        event = self.events.add(name, model, **options)
        self._note_sharing(event.shared_by)
        return event

    def view_state(self, view: str, model: type[Model]) -> ViewState[Model]:
        """The state of the views that the tool named `view` opens, for use in other tools."""
        return self._views.state(view, model)

    def on_dev_start(self, fn: F) -> F:
        """Run `fn` when the local stack starts, to load sample data. It never runs on Lambda."""
        self.dev_setup.append(fn)
        return fn

    # Where no token says who is calling

    def acting_for(
        self,
        who: User | Team | str | None = None,
        *,
        claims: Mapping[str, Any] | None = None,
        groups: Sequence[str] = (),
        scopes: Sequence[str] = (),
    ) -> AbstractContextManager[None]:
        """A block that acts for a `User`, a team, the user with this subject, or else the team that `claims` name."""
        return ActingFor(who, claims, groups, scopes)

    def teams(self, claim: str, *, after: str | None = None) -> Iterator[Team]:
        """Each team that has ever stored a value shared by `claim`, in the order of `key`, from the one `after`."""
        if claim not in self.team_claims:
            raise ConfigurationError(f"Nothing in this app is shared by {claim!r}.")
        return teams.listed(self.table, claim, after)

    # Entry points

    def asgi(self, *, timeout: float = MAX_CALL_SECONDS) -> "AsgiApp":
        """The same server for any ASGI server. There, notifications stream, and a call may take `timeout` seconds."""
        from lamplit.http.asgi import AsgiApp  # Kept out of the API function's start-up.

        self._refuse_the_sdks_auth()
        sign_in, supervisor = SignIn.required_unless(self.public), Supervisor(Lifespan(self.lowlevel))
        if sign_in and not settings().public_url:
            raise ConfigurationError(
                "Set LAMPLIT_PUBLIC_URL to this server's MCP URL, such as https://mcp.example.com/mcp. "
                "Tokens are checked against it, so it cannot come from a request."
            )
        return AsgiApp(partial(self._http, sign_in, supervisor), supervisor, has_sign_in=bool(sign_in), timeout=timeout)

    def http_handler(self) -> HttpHandler:
        self._refuse_the_sdks_auth()
        supervisor = Supervisor(Lifespan(self.lowlevel))
        return HttpHandler(
            partial(SignIn.required_unless, self.public),
            partial(self._http, supervisor=supervisor),
            Instance(supervisor),
            self._connect,
        )

    def worker_handler(self) -> "WorkerHandler":
        from lamplit.jobs.worker import Worker  # Kept out of the API function's start-up.
        from lamplit.runtime.worker_handler import WorkerHandler

        lifespan = Lifespan(self.lowlevel)
        instance = Instance(Supervisor(lifespan))
        worker = Worker(self.jobs, instance, lifespan)
        return WorkerHandler(worker, instance, self._uploads.sweep, self._collections.fill_indexes)

    def _http(self, sign_in: SignIn | None, supervisor: Supervisor) -> HttpApp:
        finders: list[Finder] = [self.jobs.find_linked] if self._job_types else []
        finders += [self._uploads.find_linked] if self._uploads.are_used else []
        links = [*([LinkRoute(*finders)] if finders else []), *self._uploads.routes()]
        router = Router(Endpoint(self.lowlevel, supervisor.lifespan), sign_in, [*links, *self.custom_routes])
        return HttpApp(router, supervisor)

    def _connect(self) -> None:
        if self._job_types or self._collections or Apps.identifier in self.lowlevel.extensions:
            self.table.get("ping", "ping")
        if self._job_types:
            aws.client("sqs")

    def _reads_results_of(self, tool: str) -> bool:
        """The Tasks extension reads a job's."""
        return self._has_own_extensions or tool in self._job_types or super()._reads_results_of(tool)

    def _refuse_the_sdks_auth(self) -> None:
        if self.settings.auth:
            raise ConfigurationError("Lamplit verifies tokens itself. Remove auth=, and set LAMPLIT_ISSUER.")

    # Views' pages

    async def list_resources(self) -> list[Resource]:
        resources = [it for it in await super().list_resources() if not self._is_a_page_for_others(it.uri)]
        return [it.model_copy(update={"meta": self._pages.current_meta(it.uri, it.meta)}) for it in resources]

    async def read_resource(
        self, uri: AnyUrl | str, context: Context[LifespanResultT, Any] | None = None
    ) -> Iterable[ReadResourceContents] | InputRequiredResult:
        asked_for, uri = uri, self._pages.current_uri(str(uri))
        if self._is_a_page_for_others(uri):
            raise ResourceNotFoundError(f"Unknown resource: {asked_for}")
        contents = await super().read_resource(uri, context)
        if isinstance(contents, InputRequiredResult):
            return contents
        return [replace(each, meta=self._pages.current_meta(uri, each.meta)) for each in contents]

    def _is_a_page_for_others(self, uri: str) -> bool:
        """A page is for those who see a tool that shows it."""
        if not self._pages.has(uri):
            return False
        tools = self.tool_manager.list_tools()
        showing = (it for it in tools if (it.meta or {}).get("ui", {}).get("resourceUri") == uri)
        return not any(self._guards.is_listed("tool", tool.name) for tool in showing)

    def _showing(
        self, page: str | Page, fn: Callable[..., Any], meta: dict[str, Any] | None, *, shows_files: bool = False
    ) -> dict[str, Any]:
        """A tool's `_meta`, pointing at its page. Some hosts read only the older, flat key."""
        uri = self._pages.publish(page if isinstance(page, Page) else Page(page), fn, shows_files=shows_files)
        self._use(Apps())
        return {**with_ui(meta, resourceUri=uri), "ui/resourceUri": uri}

    @property
    def _job_types(self) -> Mapping[str, object]:
        """Without loading jobs, for an app that has none."""
        return self.jobs.types if "jobs" in vars(self) else {}

    @cached_property
    def _job_tools(self) -> "JobTools":
        from lamplit.jobs.tasks import Tasks
        from lamplit.jobs.tools import JobTools

        self._use(Tasks(self.jobs))
        return JobTools(self._tools, self.jobs, can_list=not self.public)

    def _start_events(self) -> "Events":
        from lamplit.events import Events

        return Events(self.lowlevel, self._guards, self.table, self.jobs, self.team_claims)

    def _note_sharing(self, shared_by: SharedBy) -> None:
        if isinstance(shared_by, str):
            try:
                check_settable({shared_by: "a team"})
            except ValueError as error:
                raise ConfigurationError(f"shared_by needs a claim such as org_id. {error}") from None
            self.team_claims.add(shared_by)

    def _use(self, extension: Extension) -> None:
        """Clients are told of it only once the app needs it. One that the app brought itself stays."""
        if extension.identifier not in self.lowlevel.extensions:
            self.add_extension(extension)
