"""What is asked of a server before anything is spent on it: about 70 calls, most of one token.

Each check stands for a way in which a server gives plausible rollouts from the wrong distribution.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

from ...errors import AnchorlabError
from ...progress import Progress
from ..subject import Sampling
from .client import Body, Client
from .dialect import NEUTRAL, OTHER_SPELLINGS, Dialect, Prompt
from .replies import Failure, Reply
from .signature import GREEDY, OPENINGS
from .vocabulary import Vocabulary

# Text that tokenizers split differently, ending in a pattern that any language model carries on.
_PATTERN = "Übung 12345: \\frac{7}{8} ≈ 0.875\n" + "red fox blue owl " * 3 + "red fox blue"
_NEXT_WORD = " owl"
_ONE_TOKEN = replace(GREEDY, max_tokens=1)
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


class Inspection:
    def __init__(self, client: Client, vocabulary: Vocabulary, progress: Progress) -> None:
        self._client, self._vocabulary, self._progress = client, vocabulary, progress
        self._caveats: list[str] = []

    def run(self, markers: Sequence[str]) -> Findings:
        added = self._vocabulary.tokens.tokenizer.get_added_vocab()
        tags = {token: tag for tag, token in added.items() if any(tag in marker for marker in markers)}
        dialect, counts = self._prompt_form()
        dialect = replace(dialect, settings=self._accepted_settings(dialect))
        if "preserved_tokens" in dialect.settings:
            preserved = list(dict.fromkeys([*NEUTRAL["preserved_tokens"], *tags.values()]))
            dialect = replace(dialect, settings=dialect.settings | {"preserved_tokens": preserved})
        self._check_continues(dialect, counts)
        self._check_tags(dialect, tags)
        self._check_spread(dialect)
        return Findings(dialect, self.signature(dialect), self._caveats, counts)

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
            cause = "it wraps the text as a chat instead of continuing it, or has another tokenizer"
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
                elif result.status not in (400, 422):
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

    def _check_tags(self, dialect: Dialect, tags: Collection[int]) -> None:
        """Without its markers, a trace's answer would pass for reasoning, and a draft for the answer."""
        added = self._vocabulary.tokens.tokenizer.added_tokens_decoder
        for token, tag in added.items():
            if token in tags:
                # The pattern asks for the tag where the bias is ignored.
                body = dialect.body(self._prompt(f"a{tag.content}" * 12 + "a"), replace(GREEDY, max_tokens=2))
                result = self._try(body | {"logit_bias": {str(token): 100}})
                reply = result if isinstance(result, Reply) else self._replies([body])[0]
                vanished = not reply.text and reply.finish == "length"
                if tag.content not in reply.text and (tag.special or vanished):
                    self._refuse(f"it strips {tag.content} from what the model writes")

    def _check_spread(self, dialect: Dialect) -> None:
        prompt = self._prompt("A list of unrelated words: kettle, orbit,")
        bodies = [dialect.body(prompt, Sampling(2, 1, 1, seed)) for seed in range(1, _DRAWS + 1)]
        results = self._client.ask(bodies, self._progress, _FIRST_ATTEMPTS)
        # llama.cpp answers 500 when it draws a byte that is no character, which this temperature invites.
        failures = [result for result in results if isinstance(result, Failure)]
        if len(failures) > _DRAWS / 4:
            raise self._client.error(failures[0])
        distinct = len({result.text for result in results if isinstance(result, Reply)})
        if distinct == 1:
            self._refuse(f"it gave one reply to {_DRAWS} seeds, so it does not sample, or it caches replies")
        if distinct + len(failures) < _FEWEST_DISTINCT:
            self._caveats.append(
                "it seems to keep a top-k or min-p of its own, as few draws differ at temperature 2"
            )

    def _prompt(self, text: str) -> Prompt:
        text = self._vocabulary.tokens.bos + text
        return Prompt(text, self._vocabulary.tokens.of_prompt(text))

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
