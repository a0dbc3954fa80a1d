"""Commands in processes of their own, to be served, killed or starved. They fork after the slow imports."""

import multiprocessing
import os
import resource
import signal
import sys
from itertools import count
from pathlib import Path

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *("sentence_transformers", "transformers.models.bert.modeling_bert", "instructor", "openai"),
        *("transformers.models.llama.modeling_llama", "anchorlab._methods", "anchorlab._running"),
        *("anchorlab.core.unlearning.measuring", "anchorlab.apps.views.figures", "anchorlab.apps.server"),
    ]
)


def start(arguments, log, *, die_at_rename=None, largest_file=None, env=None):
    """In this process's folder and environment as they are now."""
    Path(log).write_text("")
    given = [*map(str, arguments)], log, die_at_rename, largest_file, os.environ | (env or {})
    process = _context.Process(target=_main, args=given)
    process.start()
    return process


def finish(*arguments, **options):
    """The exit status; minus the signal, if one killed it."""
    process = start(*arguments, **options)
    process.join()
    return process.exitcode


def _main(arguments, log, die_at_rename, largest_file, env):
    from anchorlab.apps.cli import main

    os.environ.clear()
    os.environ.update(env)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    output = os.open(log, os.O_WRONLY)
    os.dup2(output, 1)
    os.dup2(output, 2)
    renames = count()

    def die(event, details):
        if event == "os.rename" and next(renames) == die_at_rename:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(die)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.exit(main(arguments))
