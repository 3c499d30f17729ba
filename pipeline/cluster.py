"""Reconstructs runs on a Dask cluster. Files travel with the task, so workers need not see the client's disk."""

import tempfile
from collections import deque
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from codedlight.errors import CodedlightError, InputError
from codedlight.files import write_atomically
from codedlight.formats import Journal, Run

T = TypeVar("T")
Files = dict[str, bytes]
MAX_BYTES = 2 * 10**9
CONNECT_S = 10.0
WORKERS_S = 60.0
_RUN = "run.h5"
_WEIGHTS = "weights.safetensors"


def on_cluster(
    address: str, work: Callable[[Run, dict[str, Any]], T], runs: Sequence[Path], options: dict[str, Any]
) -> Generator[T | Exception, None, None]:
    """Yield ``work(run, options)``, or what it raised, for each run in turn. Only a few are under way at a time."""
    try:
        from distributed import Client
    except ImportError as error:
        raise CodedlightError(
            "`scheduler=` needs Dask; in codedlight's folder run: pip install '.[cluster]'"
        ) from error
    try:
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error})", "give the address that `dask scheduler` prints"
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKERS_S)
        except TimeoutError as error:
            raise InputError("The scheduler has no worker", f"start one with `dask worker {address}`") from error
        most_pending = 2 * sum(client.nthreads().values())
        waiting = deque[Any]()
        for path in runs:
            try:
                files = client.scatter([_packed(path, options.get("weights"))], hash=False, direct=False)[0]
                waiting.append(client.submit(_run_on_worker, work, files, str(path), options, pure=False))
            except (CodedlightError, OSError) as error:
                waiting.append(error)
            if len(waiting) >= most_pending:
                yield _outcome(waiting.popleft())
        while waiting:
            yield _outcome(waiting.popleft())


def _outcome(future: Any) -> Any:
    if isinstance(future, Exception):
        return future
    try:
        return future.result()
    except (CodedlightError, MemoryError) as error:
        return error
    except Exception as error:  # a lost worker, or one without this version of codedlight
        return CodedlightError(f"The cluster failed on this run ({error!r})", "see the workers' logs, and run it again")


def _packed(path: Path, weights: Path | None) -> Files:
    """Read a run, with the blocks that an unfinished capture left, and the user's weights."""
    run = Run.open(path)
    paths = {f"{_RUN}.partial/{each.name}": each for each in Journal(run.path).folder.glob("[!.]*")}
    if run.path.exists():
        paths[_RUN] = run.path
    if weights:
        paths[_WEIGHTS] = Path(weights)
    if sum(each.stat().st_size for each in paths.values()) > MAX_BYTES:
        raise InputError(
            f"{path} is over {MAX_BYTES / 1e9:g} GB, too much to send", "reconstruct it without `scheduler=`"
        )
    return {name: each.read_bytes() for name, each in paths.items()}


def _run_on_worker(work: Callable[[Run, dict[str, Any]], T], files: Files, name: str, options: dict[str, Any]) -> T:
    """Write the files out and do the work. Messages name the client's files, not their copies."""
    with tempfile.TemporaryDirectory() as temporary:
        run = Path(temporary, _RUN)
        weights = Path(temporary, _WEIGHTS)
        for relative, content in files.items():
            write_atomically(Path(temporary, relative), content, sync=False)
        try:
            return work(Run.open(run), options | ({"weights": weights} if _WEIGHTS in files else {}))
        except CodedlightError as error:
            seen = error.seen.replace(str(run), name).replace(str(weights), str(options.get("weights")))
            raise CodedlightError(seen, error.remedy, code=error.code) from None
