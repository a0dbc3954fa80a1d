import json
from copy import deepcopy

import pytest
import tiny
from loopback_subject import Scripted
from tokenizers import processors

from anchorlab.core.defaults import KEY_VARIABLE
from anchorlab.core.models.server.client import Patience
from anchorlab.core.models.server.subject import ServerSubject


@pytest.fixture(autouse=True)
def impatient(monkeypatch, bag_of_words):
    monkeypatch.setattr(ServerSubject, "patience", Patience(attempts=4, backoff=0.002))
    monkeypatch.setattr("anchorlab.core.models.model._named", {})
    for name in (KEY_VARIABLE, "ANCHORLAB_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def serve(tmp_path):
    """Starts a server. With `bos`, its tokenizer adds a start token; `template_bos` also writes one."""
    servers = []

    def start(*, bos=False, template_bos=False, special_tags=False, context=4096, chat=None, **behaviour):
        tokenizer, folder = deepcopy(tiny.tokenizer()), tmp_path / f"tokenizer{len(servers)}"
        if bos:
            tokenizer.add_special_tokens({"bos_token": "<s>"})
            tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
                single="<s> $A", special_tokens=[("<s>", tokenizer.bos_token_id)]
            )
            tokenizer.chat_template = "<s>" * template_bos + tokenizer.chat_template
        if special_tags:
            tokenizer.add_tokens(["<think>", "</think>"], special_tokens=True)
        if chat:  # a template, and the special tokens that it writes
            tokenizer.chat_template = chat[0]
            tokenizer.add_tokens(chat[1], special_tokens=True)
        tokenizer.save_pretrained(folder)
        (folder / "config.json").write_text(json.dumps({"max_position_embeddings": context}))
        servers.append(server := Scripted(folder, tokenizer))
        vars(server).update(behaviour)
        return server

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def server(serve):
    return serve()
