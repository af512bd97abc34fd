"""The process that reads documents. Requests and replies are pickles on its standard streams."""

import faulthandler
import pickle
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module

from taskwood.errors import ValidationError
from taskwood.formats.office.kinds import Kind
from taskwood.formats.office.limits import MAX_MEMORY, MAX_SECONDS, MAX_TEXT, damaged, too_heavy


def serve() -> None:
    _limit_memory()
    replies = sys.stdout.buffer
    with suppress(EOFError), redirect_stdout(sys.stderr):
        while True:
            request = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)  # works inside C code too
            reply = _reply(*request)
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(reply, replies)
            replies.flush()


def _reply(kind: Kind, data: bytes, name: str) -> str | ValidationError:
    lines, size = [], 0
    try:
        for line in import_module(f"{__package__}.{kind.reader}").read(data, name):
            lines.append(line)
            size += len(line) + 1
            if size > MAX_TEXT:
                return ValidationError(f"'{name}' holds over {MAX_TEXT:,} characters. Split it.")
    except ValidationError as error:
        return error
    except MemoryError:
        return too_heavy(name)
    except ImportError as error:
        return ValidationError(f"'{name}' cannot be read: {error}. Install `documents` again.")
    except Exception:  # each library has a dozen ways to say so
        return damaged(name, kind.title)
    return "\n".join(lines).strip("\n")


def _limit_memory() -> None:
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):  # a lower limit is in force
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


if __name__ == "__main__":
    serve()
