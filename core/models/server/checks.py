"""What is asked of a server before anything is spent on it: about 70 calls, most of one token.

Each check stands for a way in which a server gives plausible rollouts from the wrong distribution.

Ollama ignores a logit bias, so there a model whose markers are special tokens passes only if it repeats them
from a pattern, which SmolLM2 did not.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

from ...errors import AnchorlabError
from ...progress import Progress
from ..subject import Sampling
from .client import Client
from .connection import Body
from .context import listed_context, loaded_context
from .dialect import NEUTRAL, OTHER_SPELLINGS, Dialect
from .replies import Failure, Reply
from .signature import GREEDY, OPENINGS
from .vocabulary import Vocabulary

# Text that tokenizers split differently, ending in a pattern that any language model carries on.
_PATTERN = "Übung 12345: \\frac{7}{8} ≈ 0.875\n" + "red fox blue owl " * 3 + "red fox blue"
_NEXT_WORD = " owl"
_ONE_TOKEN = replace(GREEDY, max_tokens=1)
_UNWRAP = "in Ollama, set TEMPLATE {{ .Prompt }}"
_FIRST_ATTEMPTS = 3  # a mistyped address should not take a minute to say so
# At temperature 2 a model's first tokens nearly all differ. Under a top-k of 64, at most 34 are expected to.
_DRAWS, _FEWEST_DISTINCT = 48, 39


class Unreachable(AnchorlabError):
    """Nothing answers at the address."""


class Findings(NamedTuple):
    dialect: Dialect
    signature: list[str]
    caveats: list[str]
    counts: bool  # whether its token counts were seen to equal ours
    context: int | None  # its own, if it says
    markers: frozenset[str]  # those that were checked


class Inspection:
    def __init__(self, client: Client, vocabulary: Vocabulary, progress: Progress) -> None:
        self._client, self._vocabulary, self._progress = client, vocabulary, progress
        self._prompt = vocabulary.prompt
        self._caveats: list[str] = []

    def run(self, markers: Sequence[str]) -> Findings:
        tags = self._tags(markers)
        dialect, counts = self._prompt_form()
        dialect = replace(dialect, settings=self._accepted_settings(dialect))
        if "preserved_tokens" in dialect.settings:
            preserved = list(dict.fromkeys([*NEUTRAL["preserved_tokens"], *tags]))
            dialect = replace(dialect, settings=dialect.settings | {"preserved_tokens": preserved})
        self._check_continues(dialect, counts)
        for tag, token in tags.items():
            self._check_tag(dialect, tag, token)
        self._check_spread(dialect)
        signature, context = self.signature(dialect), self._context(dialect.model)
        return Findings(dialect, signature, self._caveats, counts, context, frozenset(markers))

    def signature(self, dialect: Dialect) -> list[str]:
        replies = self._replies([dialect.body(self._prompt(text), GREEDY) for text in OPENINGS])
        return [self._vocabulary.until_stop(reply.text) for reply in replies]

    def _prompt_form(self) -> tuple[Dialect, bool]:
        """Tokens if the server takes them. Else text, of which it must make as many tokens as we do."""
        vocabulary, prompt = self._vocabulary, self._prompt(_PATTERN)
        tokenizer, ours = vocabulary.tokens.tokenizer, len(prompt.tokens)
        usual = tokenizer.encode("a")[:1] == [tokenizer.bos_token_id]
        as_text = Dialect(vocabulary.record.name, {}, bos=vocabulary.tokens.bos, adds_bos=usual)
        as_tokens = replace(as_text, takes_tokens=True)

        first = self._try(as_text.body(prompt, _ONE_TOKEN))
        if isinstance(first, Failure):
            error = self._client.error(first)
            raise Unreachable(error) if first.kind == "unreachable" else error
        theirs = first.prompt_tokens
        if theirs is None:
            self._caveats.append("it counts no tokens, so its tokenizer and start token were not checked")
        elif abs(theirs - ours) > 1:
            self._refuse_count(theirs, ours)

        second = self._try(as_tokens.body(prompt, _ONE_TOKEN))
        if isinstance(second, Reply) and (
            second.text == first.text if theirs is None else second.prompt_tokens == ours
        ):
            return as_tokens, theirs is not None
        if theirs in (None, ours):
            return as_text, theirs is not None
        other = replace(as_text, adds_bos=not usual)
        if self._replies([other.body(prompt, _ONE_TOKEN)])[0].prompt_tokens != ours:
            self._refuse_count(theirs or 0, ours)
        return other, True

    def _refuse_count(self, theirs: int, ours: int) -> NoReturn:
        if theirs == ours + 1:
            cause = "it adds a start token that this model's prompts lack"
        elif theirs > ours:
            cause = (
                f"it wraps the text as a chat instead of continuing it ({_UNWRAP}), or has another tokenizer"
            )
        else:
            cause = "it has another tokenizer; name the served model's with --tokenizer"
        self._refuse(f"it read {theirs} tokens in a prompt of {ours}, so {cause}")

    def _accepted_settings(self, dialect: Dialect) -> Body:
        bare = dialect.body(self._prompt(_PATTERN), _ONE_TOKEN)

        def accepted(choices: Sequence[Body]) -> Body:
            settings: Body = {}
            results = self._client.ask([bare | choice for choice in choices], self._progress)
            for choice, result in zip(choices, results, strict=True):
                if isinstance(result, Reply):
                    settings |= choice
                elif not result.is_of_request:
                    raise self._client.error(result)
            return settings

        # Trying each is surer than reading, from an error's wording, which one was meant.
        settings = accepted([NEUTRAL]) or accepted(
            [{name: value} for name, value in [*OTHER_SPELLINGS.items(), *NEUTRAL.items()]]
        )
        if not {"top_k", "generation_config"} & settings.keys():
            self._caveats.append("it rejects top-k and the like, so its own defaults for them apply")
        return settings

    def _check_continues(self, dialect: Dialect, counts: bool) -> None:
        """For a server that wraps the prompt without counting what it adds."""
        text = self._greedy(dialect, _PATTERN)
        if text.startswith(_NEXT_WORD):
            return
        # A model too weak for the pattern still takes up its own words where they were broken off.
        middle = text.find(" ", max(len(text) // 3, 1))
        if middle < 0 or not text.isascii():
            continues = counts
        else:
            rest = self._greedy(dialect, _PATTERN + text[:middle])
            continues = rest.lstrip().startswith(text[middle:].lstrip())
        if counts and text.startswith(_NEXT_WORD.lstrip()):
            self._caveats.append("it drops the space with which a continuation begins")
        elif not continues:
            self._refuse(f"it answered a text with {text[:40]!r} instead of continuing it, as a chat would")

    def _tags(self, markers: Sequence[str]) -> dict[str, int]:
        """The tokens in the markers that a server may treat as its own. Ending the turn is ours to do too."""
        added, stops = self._vocabulary.tokens.tokenizer.get_added_vocab(), self._vocabulary.stop_tokens
        return {
            tag: token
            for tag, token in added.items()
            if tag.strip() and token not in stops and any(tag in marker for marker in markers)
        }

    def _check_tag(self, dialect: Dialect, tag: str, token: int) -> None:
        """Without its markers, an answer would pass for reasoning, and a tool call for a plain reply."""
        # The pattern asks for the tag where the bias is ignored.
        body = dialect.body(self._prompt(f"a{tag}" * 12 + "a"), replace(GREEDY, max_tokens=2))
        biased = self._try(body | {"logit_bias": {str(token): 100}})
        reply = biased if isinstance(biased, Reply) else self._replies([body])[0]
        special = self._vocabulary.tokens.tokenizer.added_tokens_decoder[token].special
        if reply.finish == "stop" and reply.text in ("", tag):
            # Without a bias, the model itself may have ended its turn.
            if reply.text or self._obeys_bias(dialect):
                self._refuse(f"it stops at {tag}, which does not end this model's turn; use another server")
            if special:
                self._refuse(f"asked for {tag}, it wrote nothing, so it may stop at it; use another server")
        elif tag in reply.text:
            return
        elif reply.text in ("", "a") or (special and reply is biased):
            self._refuse(f"it strips {tag} from what the model writes; have it print special tokens")
        if special or not reply.text:
            self._caveats.append(f"it takes no logit bias, so it was not seen to return {tag}")

    def _obeys_bias(self, dialect: Dialect) -> bool:
        token = self._vocabulary.tokens.of_continuation("7").tokens[-1]
        body = dialect.body(self._prompt("The colour of grass is"), _ONE_TOKEN)
        reply = self._try(body | {"logit_bias": {str(token): 100}})
        return isinstance(reply, Reply) and "7" in reply.text

    def _check_spread(self, dialect: Dialect) -> None:
        results = self._draws(dialect, temperature=2)
        if not (hot := results is not None):
            self._caveats.append("it rejects temperature 2, so a top-k or min-p of its own was not ruled out")
            results = self._draws(dialect, temperature=1)
        if results is None:
            self._caveats.append("it rejects temperature 1, so it was not seen to sample")
            return
        # llama.cpp answers 500 when it draws a byte that is no character, which this temperature invites.
        failures = [result for result in results if isinstance(result, Failure)]
        if len(failures) > _DRAWS / 4:
            raise self._client.error(failures[0])
        distinct = len({result.text for result in results if isinstance(result, Reply)})
        if distinct == 1:
            self._refuse(f"it gave one reply to {_DRAWS} seeds, so it does not sample, or it caches replies")
        if hot and distinct + len(failures) < _FEWEST_DISTINCT:
            self._caveats.append(
                "it seems to keep a top-k or min-p of its own, as few draws differ at temperature 2"
            )

    def _draws(self, dialect: Dialect, temperature: float) -> list[Reply | Failure] | None:
        """None if the server rejects the temperature."""
        prompt = self._prompt("A list of unrelated words: kettle, orbit,")
        first, *rest = (dialect.body(prompt, Sampling(temperature, 1, 1, n)) for n in range(1, _DRAWS + 1))
        if isinstance(result := self._try(first), Failure) and result.is_of_request:
            return None
        return [result, *self._client.ask(rest, self._progress, _FIRST_ATTEMPTS)]

    def _context(self, model: str) -> int | None:
        """Asked last, as some servers know it only of a model that they have loaded."""
        page, url = self._client.page, self._client.address.url
        if listed := listed_context(page, url, model):
            return listed
        if loaded := loaded_context(page, url, model):
            self._caveats.append(
                "Ollama takes top_k, min_p and repeat_penalty from the Modelfile and not from a call, so "
                "rollouts are bent unless that sets them to 0, 0 and 1"
            )
        return loaded

    def _greedy(self, dialect: Dialect, text: str) -> str:
        return self._replies([dialect.body(self._prompt(text), GREEDY)])[0].text

    def _try(self, body: Body) -> Reply | Failure:
        return self._client.ask([body], self._progress, _FIRST_ATTEMPTS)[0]

    def _replies(self, bodies: Sequence[Body]) -> list[Reply]:
        results = self._client.ask(bodies, self._progress)
        if failures := [result for result in results if isinstance(result, Failure)]:
            raise self._client.error(failures[0])
        return [result for result in results if isinstance(result, Reply)]

    def _refuse(self, reason: str) -> NoReturn:
        raise self._client.error(Failure("refused", reason))
