"""The messages between the controller and a worker, and the socket that carries them.

Each request is a dataclass whose type parameter is the type of its reply. Messages travel as lines
of JSON on a socket of their own, which no stray print can reach.
"""

import json
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar

if TYPE_CHECKING:
    from dataclasses import dataclass as fields

    from ci_bench.worker.server import Server
else:
    # Every worker defines all the requests as it starts, and these methods would double that time.
    fields = dataclass(eq=False, repr=False)

Message = dict[str, Any]
"""A JSON object. Where the controller has a model for it, that model checks its fields."""

Modules = dict[str, str]
"""The file of each imported module or loaded native library, by its name."""

Reply = TypeVar("Reply")
_REQUESTS: dict[str, type["Request[Any]"]] = {}


class Request(Generic[Reply]):
    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        _REQUESTS[cls.__name__] = cls

    def as_message(self) -> Message:
        return {"do": type(self).__name__, **vars(self)}


class Task(Request[Reply]):
    """A request that carries itself out, so that a feature can keep its worker code in one file."""

    def carry_out(self, server: "Server") -> Reply:
        raise NotImplementedError


def parse_request(message: Message) -> Request[Any]:
    return _REQUESTS[message.pop("do")](**message)


class Response(TypedDict, total=False):
    """How a request ended. Exactly one field is set."""

    reply: Any
    skipped: str
    failure: Message
    usage_error: str
    time_limit: float | None
    """This ends nothing. It is how long each request may now take, if not the usual."""


# Requests to the launcher.


class Preloaded(TypedDict):
    forkable: bool
    modules: Modules


@fields
class PreloadForForks(Request[Preloaded]):
    modules: Sequence[str]
    dependencies: Sequence[str]
    """These are timed, since they count towards the import of a file that asks for them."""


@fields
class StartWorker(Request[int]):
    """Start a worker on the socket and the log that come with this request. Reply with its id."""

    fork: bool


@fields
class PollWorker(Request[int | None]):
    """Reply with the exit code, minus the signal, or None while the worker runs."""

    pid: int


@fields
class StopWorker(Request[None]):
    pid: int


# Requests that get a worker ready, or ask about it as a whole.


@fields
class EnterCheckout(Request[None]):
    root: str
    home: str
    import_paths: Sequence[str]
    working_tree: str
    variables: Mapping[str, str]
    sweep: Mapping[str, Sequence[str]]


@fields
class EmptyCaches(Request[None]):
    """Move every compile cache into this empty folder. It comes before the backend is opened."""

    folder: str
    framework: str


@fields
class Preload(Request[None]):
    """Import these first, so that what their import sets is not blamed on a benchmark file."""

    modules: Sequence[str]


@fields
class ImportModule(Request[None]):
    name: str


@fields
class OpenBackend(Request[None]):
    backend: str
    framework: str
    device_id: int
    watch_other_devices: bool
    """Whether the cases choose their own device, and so may use another one too."""


@fields
class FindExclusiveDevice(Request[str | None]):
    """Reply with the identity of a backend's device, if opening it would shut other jobs out."""

    backend: str
    device_id: int


class Probed(TypedDict):
    fingerprint: dict[str, str]
    identity: str
    other_identities: list[str]
    """The further devices that a command would see."""
    notes: list[str]
    has_tracer: bool
    is_exclusive: bool
    """Whether only one process at a time can use the device."""
    peak_bandwidth: float | None
    """In bytes a second."""


@fields
class ProbeBackend(Request[Probed]):
    """Run a real op on the open backend."""


@fields
class NewModules(Request[Modules]):
    """Reply with what was imported since this was last asked."""


@fields
class LocalInstalls(Request[dict[str, list[str]]]):
    """Reply with the modules that were installed from each source folder."""


class MemoryUse(TypedDict):
    host_peak: int
    device_peak: int
    device_free: int | None
    device_limit: int | None


@fields
class ReadMemoryUse(Request[MemoryUse]):
    """Reply with the most that this worker has needed, in bytes."""


# Requests about a suite.


@fields
class OpenSuite(Request[None]):
    kind: str
    files: Sequence[str]
    arguments: Sequence[str]
    scratch: str


@fields
class CloseSuite(Request[None]):
    """Tear down what the suite's cases have shared."""


@fields
class LoadFile(Request[None]):
    file: str


class ParamDigest(TypedDict):
    """The values behind an id that is only a place in a list, such as `shape0`."""

    digest: str
    is_plain: bool
    """Whether they are only numbers and text, so that any difference changes the work."""


class ListedCase(TypedDict, total=False):
    case: Message
    """The fields of a `Case`. This is the only entry that must be given."""
    backends: Sequence[str] | None
    """The backends that the case is limited to."""
    sweep_error: str | None
    """Why a value of `--param` does not suit the case."""
    param_digest: ParamDigest | None


class ListedFile(TypedDict, total=False):
    cases: list[ListedCase]
    left_out: list[str]
    """The ids of cases, or the file itself, that the suite's own options leave out."""
    sets_variables: bool
    """Whether it sets environment variables that a framework reads as it is imported."""
    needs_own_workers: bool
    """Whether it leaves state that other files must not meet, such as a thread count."""


@fields
class ListCases(Request[ListedFile]):
    file: str
    named_paths: Sequence[str]
    """The paths that the user gave, which led to the file."""


class _MoreOfLocated(TypedDict, total=False):
    ask_base: bool
    """Whether base must run the case once too, before the kind can tell how to time it."""


class Located(_MoreOfLocated):
    target: Sequence[str] | None
    """The backend and the framework, or None if the case stopped before it used a device."""
    failed: bool
    unsure: bool
    """Whether only a worker in which nothing else has run can tell."""
    changed_settings: bool
    caveat: str | None
    """A sentence about the case, with `{}` in place of its name."""


@fields
class LocateCase(Request[Located]):
    """Run a case that chooses its own device once, untimed, to see which one that is."""

    file: str
    case_id: str


# Requests about one case, from its set-up to its teardown.


class Prepared(TypedDict):
    metrics: list[Message]
    flops: float | None
    bytes_moved: float | None
    called_once: bool
    """Whether the case was written to be called only once."""


@fields
class Prepare(Request[Prepared]):
    file: str
    case_id: str
    framework: str


@fields
class Finish(Request[bool]):
    """Tear the case down. Reply whether it has changed its framework's settings for good."""


ITEMS_OF_AN_ENDLESS_ITERATOR = 100


@fields
class LimitIterators(Request[None]):
    """From now on, take at most this many items of each iterator that a call returns."""

    most_items: int


@fields
class KeepLaps(Request[None]):
    """From now on, time only the laps of these names."""

    names: Sequence[str]


@fields
class FindLaps(Request[list[str]]):
    """Make one call, without compiling it, and reply with the names of its laps."""


@fields
class FirstCall(Request[float]):
    keep_result: bool = False
    core: int | None = None


class _SampledAtTimes(TypedDict, total=False):
    clock_mhz: float
    """The device's clock as the sample began."""
    phases: dict[str, float]
    """The time of each phase of one call, once the case has had a lap."""


class Sampled(_SampledAtTimes):
    seconds: float
    """The time of one call."""
    metrics: dict[str, float]
    wall_seconds: float
    """The time of the whole sample, with its untimed resets."""


@fields
class Sample(Request[Sampled]):
    calls: int
    core: int | None = None


@fields
class ColdCall(Request[Sampled]):
    """Make a cold case's only call. `WriteOutput` and `CheckResult` then use its result."""


@fields
class SampleOneByOne(Request[float]):
    """Reply with the mean time of a call, where the device is waited for after each."""

    calls: int


@fields
class SampleEmptyCall(Request[float]):
    calls: int


class Findings(TypedDict, total=False):
    """What a worker has noticed of a case so far."""

    import_seconds: float | None
    """What its file takes to import, with all that the file needs."""
    set_up_seconds: float
    first_call_import_seconds: float
    """How much of the first call went on imports."""
    gave_up_after: int | None
    """How many items had been taken of an iterator when it was judged endless."""
    reuses_iterator: bool
    laps: list[str]
    """The names of the laps that its calls have reached, whether or not they were timed."""
    first_call_phases: dict[str, float]


@fields
class ReadFindings(Request[Findings]):
    pass


@fields
class FindBusyThread(Request[bool]):
    """Reply whether another thread of the worker goes on working between calls."""


@fields
class FindDeviceCaveats(Request[list[str]]):
    """Reply with sentences about how a call uses its device, with `{}` in place of its name."""


@fields
class UsesArrays(Request[bool]):
    """Reply whether a further call computes with any framework's arrays."""


@fields
class ReadFootprints(Request[dict[str, float]]):
    """Take the measures that a worker reads only once, after its samples."""


@fields
class CheckResult(Request[str | None]):
    """Run the benchmark's own check. Reply with the reason if it was skipped."""


@fields
class WriteOutput(Request[Message]):
    """Write the numbers that the first call returned to `file`, and describe their layout."""

    file: str


@fields
class ListDtypes(Request[list[str]]):
    """Reply with the dtypes that a call computes in."""


class PeakMemory(TypedDict):
    source: str
    level: int
    """The bytes in use before a call."""
    arrays: int
    """The bytes of the arrays that the call can reach."""
    extra: int
    """The most that a call needs on top of `level`."""


@fields
class ReadPeakMemory(Request[PeakMemory]):
    pass


@fields
class ReadMemoryLevel(Request[int]):
    """This comes after `Finish`: what a case has given back by then was its own."""


# Requests that take a case's device time. No wall time may follow them in the same worker.


@fields
class StartTrace(Request[None]):
    cold: bool
    """Whether each call starts from an empty cache."""


@fields
class TraceSample(Request[float | None]):
    """Reply with the device's clock in MHz. The sample's time is known only when the trace ends."""

    calls: int
    warm_up_calls: int


class Traced(TypedDict, total=False):
    """Exactly one field is set."""

    seconds: list[float]
    """The device time of one call, in each sample. It is empty if the device had no work."""
    fault: str
    """Why the trace cannot be trusted."""


@fields
class FinishTrace(Request[Traced]):
    pass


# Requests that profile a case.


@fields
class StartProfile(Request[None]):
    """This comes before the first call, so that the profile counts compilations."""


@fields
class FollowLines(Request[int]):
    """Find the line of each operation in one call. Reply with how many steps that took."""


@fields
class ProfileRound(Request[None]):
    calls: int
    call_seconds: float
    traced: bool
    core: int | None = None


@fields
class SaveTrace(Request[None]):
    file: str


@fields
class FinishProfile(Request[Message]):
    pass


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._unread = b""

    def send(self, message: Mapping[str, object]) -> None:
        self.connection.sendall(encode(message))

    def receive(self) -> Any:
        """Raise EOFError once the other end has gone, and TimeoutError as the socket does."""
        while b"\n" not in self._unread:
            try:
                chunk = self.connection.recv(1 << 16)
            except ConnectionError:
                chunk = b""
            if not chunk:
                raise EOFError
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)


def encode(message: Mapping[str, object]) -> bytes:
    # "replace" is for lone surrogates in users' text, which no file could hold.
    return json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
