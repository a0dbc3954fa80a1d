"""`transformers serve` with SmolLM2-135M on 127.0.0.1, held to plain generation from the same weights."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import anchorlab
from anchorlab._session import open_session, setup_of
from anchorlab.core.errors import Unavailable
from anchorlab.core.models.model import Model
from anchorlab.core.models.server.dialect import Dialect
from anchorlab.core.models.server.signature import OPENINGS
from anchorlab.core.models.subject import Query
from anchorlab.core.models.weights import model_folder
from anchorlab.core.progress import Progress
from anchorlab.core.resampling.job import Job
from anchorlab.core.resampling.running import run_study

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Hot enough that the server's default top-k of 50, or a top-p left unsent, would change the draws.
SAMPLING = {"temperature": 1.5, "top_p": 0.9}


@pytest.fixture
def url(tmp_path):
    model_folder(MODEL)  # so that the server needs no network
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with (log := tmp_path / "server.log").open("w") as output:
        server = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT, env=offline)
    try:
        deadline = time.monotonic() + 600
        while "Uvicorn running" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [server, *server.children(recursive=True)]:  # the model has a process of its own
                process.kill()
        server.wait()


def test_a_real_server_draws_what_the_weights_draw(url, tmp_path, monkeypatch):
    seeds, body = {}, Dialect.body

    def recorded(dialect, prompt, sampling):
        seeds[tuple(prompt.tokens)] = sampling.seed
        return body(dialect, prompt, sampling)

    monkeypatch.setattr(Dialect, "body", recorded)
    options = {
        "base_url": url,
        "rollouts": 1,
        "max_tokens": 5,
        "system": "Hi.",
        "progress": False,
        **SAMPLING,
    }
    options["template"] = "{question}"
    job = Job.given({"question": "Name a pet.", "trace": "I like animals.\n\nOne is \\boxed{cat}."} | options)
    with open_session(setup_of(Model(MODEL, base_url=url), {}), Progress()) as ready:
        spent = run_study(ready, tmp_path / "study", job)
        study = anchorlab.Study(tmp_path / "study")
        trace, served = study.manifest.trace, study.manifest.model.server
        with pytest.raises(Unavailable, match="needs log-probabilities"):
            ready.subject.score(trace.trunk, [Query(trace.cut(0), "", "I")], ready.progress)
    assert spent.new_rollouts == len(study.table("forced")) == 3 and served.caveats == ()

    tokenizer = AutoTokenizer.from_pretrained(model_folder(MODEL))
    model = AutoModelForCausalLM.from_pretrained(model_folder(MODEL), dtype=torch.float32)

    def plain(tokens, **settings):
        written = model.generate(torch.tensor([tokens]), **settings)[0, len(tokens) :]
        return tokenizer.decode(written, skip_special_tokens=True)

    opening = tokenizer.encode(tokenizer.bos_token + OPENINGS[0])
    assert served.signature[0] == plain(opening, max_new_tokens=12, do_sample=False)
    for cut, text in study.table("rollouts", ["cut", "text"]).itertuples(index=False):
        prefix = trace.trunk.tokens[: trace.cut(cut).tokens]
        torch.manual_seed(seeds[prefix])  # as this server seeds a request
        assert text == plain(prefix, max_new_tokens=5, do_sample=True, top_k=0, **SAMPLING)
