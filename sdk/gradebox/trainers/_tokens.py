"""What the adapters read from a tokenizer and a chat template: where a turn starts, and what ends it."""

import re
from contextlib import suppress
from typing import Any

_OPENING_TAGS = (
    *("<think>", "<thinking>", "<seed:think>", "[THINK]", "\u25c1think\u25b7"),
    *("<|START_THINKING|>", "<|begin_of_thought|>"),
)
_OPENING_TAG = re.compile(f"({'|'.join(map(re.escape, _OPENING_TAGS))})$")
_QUESTION = {"role": "user", "content": "Why?"}
_ANSWER = {"role": "assistant", "content": "Because"}


def with_opening_tag(prompt: object, response: str) -> str:
    """Repeats the tag if the prompt opened the thinking, so that thinking that never closes is no answer."""
    opened = _OPENING_TAG.search(prompt.rstrip()[-40:]) if isinstance(prompt, str) else None
    return opened[0] + response if opened else response


def with_thinking(thinking: str | None, answer: str) -> str:
    """Puts back the thinking that a server split off. Without an answer after it, it never closed."""
    if thinking is None:
        return answer
    # The server has already told thinking from answer, so a tag inside the thinking must not end it.
    thinking = thinking.replace("</think>", "<\\/think>")
    return f"<think>{thinking}</think>{answer}" if answer else f"<think>{thinking}"


def end_token_ids(tokenizer: Any) -> set[int]:
    """Finds every token that ends a whole completion: EOS, padding, the model's own, and the end of a turn.

    Gemma-3 and Phi-3.5, among others, never end a turn with their tokenizer's EOS.
    """
    tokenizer = getattr(tokenizer, "tokenizer", tokenizer)  # a processor holds one
    ids = {tokenizer.eos_token_id, tokenizer.pad_token_id, _end_of_turn(tokenizer), *_declared(tokenizer)}
    return {token for token in ids if token is not None}


def assistant_header(tokenizer: Any) -> list[int]:
    """Finds the tokens that open an assistant's turn, such as `<|im_start|>assistant`. Empty if none do."""
    asked, prompted = (_render(tokenizer, [_QUESTION], add_generation_prompt=add) for add in (False, True))
    header = prompted.removeprefix(asked).strip().partition("\n")[0] if prompted.startswith(asked) else ""
    # Whether the thinking is opened depends on the run's settings, so the header stops short of it.
    return list(tokenizer.encode(_OPENING_TAG.sub("", header), add_special_tokens=False))


def _end_of_turn(tokenizer: Any) -> int | None:
    _, found, rest = _render(tokenizer, [_QUESTION, _ANSWER]).rpartition(_ANSWER["content"])
    ids = tokenizer.encode(rest.strip(), add_special_tokens=False) if found else []
    added = set(tokenizer.get_added_vocab().values()) if ids else set()
    return next((token for token in ids if token in added), None)


def _declared(tokenizer: Any) -> list[int]:
    """The EOS tokens in the generation_config.json that lies beside the tokenizer, if one does."""
    with suppress(ImportError, OSError, ValueError):
        if source := getattr(tokenizer, "name_or_path", None):
            from transformers import GenerationConfig

            ids = GenerationConfig.from_pretrained(source).eos_token_id
            return ids if isinstance(ids, list) else [ids]
    return []


def _render(tokenizer: Any, messages: list[dict[str, str]], **options: bool) -> str:
    """The messages in the chat template. Empty for a base model, or a template that wants other messages."""
    with suppress(Exception):  # a template may raise anything
        return str(tokenizer.apply_chat_template(messages, tokenize=False, **options))
    return ""
