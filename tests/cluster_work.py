"""Work for Ray's actors that needs no model. They import it by name, so it cannot be in a test file."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from anchorlab.core.models.subject import ModelRecord


@contextmanager
def session(setup, progress):
    model = setup.model.weights
    subject = SimpleNamespace(record=ModelRecord(model, None, model, "float32"))
    yield SimpleNamespace(subject=subject, progress=progress, served=0)


def work(held, folder, fate="succeed", log=None, meddle=None):
    with Path(log).open("a") as file:
        print(folder.name, file=file)
    if fate == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if fate == "raise":
        raise ValueError(f"no use: {folder}")
    if meddle:
        Path(meddle).mkdir()
        Path(meddle, "study.json").write_text("theirs")
    folder.mkdir(exist_ok=True)
    (folder / "study.json").write_text(folder.name)
    held.served += 1
    held.progress.note(f"wrote {folder}")
    return {"served": held.served, "process": os.getpid(), "folder": str(folder)}
