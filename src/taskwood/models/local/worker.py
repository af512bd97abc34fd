"""llama.cpp's server, as a script: in a process of its own, its logs and crashes stay there.

Reads one line of JSON, prints the address, and serves until standard input closes. That happens
however the parent ends, so no server is left behind.
"""

import json
import os
import sys
import threading

CONTEXT_TOKENS = 16_384


def exit_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def serve() -> None:
    order = json.loads(sys.stdin.readline())
    watcher = threading.Thread(target=exit_with_parent, daemon=True)
    watcher.start()
    # Only the address may go down the pipe: nobody reads it afterwards, and it would fill up.
    reply = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # Threads that spin while they wait slow down several times over on a busy machine.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = order["path"]
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [order["key"]]
    params.ui = False
    params.n_ctx = CONTEXT_TOKENS
    params.cache_ram_mib = 512
    params.verbosity = 1  # errors only
    server = xllamacpp.Server(params)
    print(server.listening_address, file=reply, flush=True)
    watcher.join()


if __name__ == "__main__":
    serve()
