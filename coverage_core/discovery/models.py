"""The sentence models: which one to use, fetching it, and running it."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from io import StringIO
from typing import Any, Literal, NamedTuple

import numpy as np

from coverage_core.discovery.arrays import Array, unit
from coverage_core.errors import SkillcovError
from coverage_core.language import tr

Mode = Literal["english", "multilingual", "offline"]
Progress = Callable[[str, int, int], None]
Encoder = Callable[[Sequence[str]], Array]

DIMENSIONS = 384
_MOST_TOKENS = 96
_TOKENIZER = "tokenizer.json"
_WORTH_A_MODEL = 0.05  # share of the queries


class Model(NamedTuple):
    name: str  # on the Hugging Face hub
    weights: str
    # Integer models scale each batch as a whole, so a vector would depend on its neighbours.
    batch: int


MODELS: dict[Mode, Model] = {
    "english": Model("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", 1),
    "multilingual": Model(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "model.safetensors", 16
    ),
}


def has_multilingual_extra() -> bool:
    return find_spec("safetensors") is not None


def best_mode(latin_share: float) -> Mode:
    """For queries of which this share is written in the Latin alphabet."""
    if 1 - latin_share >= _WORTH_A_MODEL and has_multilingual_extra():
        return "multilingual"
    return "english" if latin_share >= _WORTH_A_MODEL and find_spec("onnxruntime") else "offline"


def is_at_hand(mode: Mode) -> bool:
    """Whether it works without a download."""
    model = MODELS.get(mode)
    return model is None or all(_downloaded(model, file) for file in (model.weights, _TOKENIZER))


def load_encoder(mode: Mode, progress: Progress | None = None) -> Encoder:
    if mode == "multilingual" and not has_multilingual_extra():
        raise SkillcovError(
            tr("The multilingual model needs an extra: pip install “skillcov[multilingual]”")
        )
    if mode == "english" and not find_spec("onnxruntime"):  # as on Python 3.15
        raise SkillcovError(tr("This model needs onnxruntime. Install it, or use --model offline."))
    model = MODELS[mode]
    weights, vocabulary = (_fetch(model, file, progress) for file in (model.weights, _TOKENIZER))
    try:
        states_of = _onnx(weights) if mode == "english" else _bert(weights)
        tokenizer = _tokenizer(vocabulary)
    except Exception as error:  # these libraries raise no common kind
        raise SkillcovError(
            tr(
                "The model in {folder} is damaged ({problem}). Delete it to download it again, or "
                "use --model offline.",
                folder=vocabulary.partition("snapshots")[0],
                problem=str(error).partition("\n")[0],
            )
        ) from None

    def encode(texts: Sequence[str]) -> Array:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch(list(texts))]
        vectors = np.empty((len(texts), DIMENSIONS), np.float32)

        def run(batch: list[int]) -> None:
            states = states_of(np.array([tokens[index] for index in batch], np.int64))
            # The two marks around a text say nothing about it, and would swamp a short one.
            vectors[batch] = (states[:, 1:-1] if states.shape[1] > 2 else states).mean(axis=1)

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            list(pool.map(run, _batches(list(map(len, tokens)), model.batch)))
        return unit(vectors)

    return encode


def _tokenizer(path: str) -> Any:
    """Load a tokenizer with either API: `transformers` holds `tokenizers` below 1.0."""
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MOST_TOKENS)
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    return tokenizer


def _batches(lengths: list[int], size: int) -> list[list[int]]:
    """Texts of equal length, so that none needs padding."""
    alike = defaultdict(list)
    for index, length in enumerate(lengths):
        alike[length].append(index)
    return [some[at : at + size] for some in alike.values() for at in range(0, len(some), size)]


def _onnx(path: str) -> Callable[[Array], Array]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def states_of(ids: Array) -> Array:
        ones = np.ones_like(ids)
        inputs = {"input_ids": ids, "attention_mask": ones, "token_type_ids": 0 * ones}
        states: Array = session.run(None, inputs)[0]
        return states

    return states_of


def _bert(path: str) -> Callable[[Array], Array]:
    from coverage_core.discovery.bert import Bert

    return Bert(path)


def _downloaded(model: Model, file: str) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(model.name, file)
    return path if isinstance(path, str) else None


def _fetch(model: Model, file: str, progress: Progress | None) -> str:
    """Once it is here, the hub is not asked again."""
    from huggingface_hub import hf_hub_download

    bar = _relay(tr("Downloading {model}", model=model.name), progress) if progress else None
    try:
        return _downloaded(model, file) or hf_hub_download(model.name, file, tqdm_class=bar)
    except Exception as error:  # the hub's client passes on those of its HTTP library
        raise SkillcovError(
            tr(
                "The model {model} could not be downloaded ({problem}). Check the network, or use "
                "--model offline, which needs no download.",
                model=model.name,
                problem=str(error.__cause__ or error).partition("\n")[0],
            )
        ) from None


def _relay(label: str, progress: Progress) -> Any:
    """A bar for the hub's client that reports to the caller's, behind which its own would hide."""
    from tqdm import tqdm

    class Relay(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(None, label, options.get("total"), file=StringIO())

        def display(self, *_: Any, **__: Any) -> None:
            if self.total:
                progress(label, self.n, self.total)

    return Relay
