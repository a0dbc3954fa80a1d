"""Where the reasoning lies in a response, for models with and without think tags."""

OPEN, CLOSE = "<think>", "</think>"


def prompt_opens_thinking(prompt: str) -> bool:
    return prompt.rstrip().endswith(OPEN)


def is_thinking(prompt: str, response: str) -> bool:
    """R1-Distill's template opens the tag in the prompt; Qwen3 and SmolLM3 write it themselves."""
    return prompt_opens_thinking(prompt) or response.lstrip().startswith(OPEN)


def reasoning_span(prompt: str, response: str) -> tuple[int, int]:
    """The text inside the think tags, or the whole response of a model that has none."""
    if not is_thinking(prompt, response):
        return 0, len(response)
    start = response.index(OPEN) + len(OPEN) if response.lstrip().startswith(OPEN) else 0
    end = response.find(CLOSE, start)
    # Newlines after the opening tag belong to the tag, as they do in the templates.
    start = len(response) - len(response[start:].lstrip("\n"))
    return start, len(response) if end < 0 else end


def fit_tags(prompt: str, response: str) -> str:
    """A brought trace, adjusted so that prompt and trace together open the think tag once."""
    opened = response.lstrip().startswith(OPEN)
    if opened and prompt_opens_thinking(prompt):
        return response.lstrip().removeprefix(OPEN).lstrip("\n")
    if not opened and CLOSE in response and not prompt_opens_thinking(prompt):
        return f"{OPEN}\n{response}"
    return response
