"""The model under study, in this process (`local`) or on a server (`server`), behind the memo store."""

from .alteration import INTACT, Alteration
from .call_formats import learn_calls
from .conversations import render
from .embeddings import ESTIMATE_ERROR, Embed, Embedder
from .memoized import MemoizedSubject
from .model import Model
from .served import Served
from .side_by_side import side_by_side
from .start_token import reader_of
from .subject import UNNAMED, CutShort, Generation, Head, OnDone, Query, Request, Sampling
from .weights import is_downloaded, model_folder, tokenizer_folder
