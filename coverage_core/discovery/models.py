"""The sentence models: which one to use, fetching it, and running it once for each text."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from coverage_core.discovery.candidates import MODEL_NAMES, Mode, Progress
from coverage_core.errors import SkillcovError
from coverage_core.files import write_whole
from coverage_core.language import tr

Array = np.ndarray[Any, Any]
Encoder = Callable[[Sequence[str]], Array]

DIMENSIONS = 384
_MOST_TOKENS = 96
_TOKENIZER = "tokenizer.json"
_WORTH_A_MODEL = 0.05  # share of the queries
_ENTRY = np.dtype([("key", "<u8"), ("vector", "<f2", DIMENSIONS)])
_TEXTS_PER_FILE = 1_000  # so an interrupted run loses little


class Model(NamedTuple):
    """A sentence model, and how to run it."""

    name: str
    weights: str
    # Integer models scale each batch as a whole, so a vector would depend on its neighbours.
    batch: int


MODELS: dict[Mode, Model] = {
    "english": Model(MODEL_NAMES["english"], "onnx/model_quantized.onnx", 1),
    "multilingual": Model(MODEL_NAMES["multilingual"], "model.safetensors", 32),
}


def best_mode(latin_share: float) -> Mode:
    """Choose the model for queries of which this share is written in the Latin alphabet."""
    if 1 - latin_share >= _WORTH_A_MODEL:
        return "multilingual"
    return "english" if find_spec("onnxruntime") else "offline"


def is_at_hand(mode: Mode) -> bool:
    """Tell whether a model works without a download."""
    model = MODELS.get(mode)
    return model is None or all(_downloaded(model, file) for file in (model.weights, _TOKENIZER))


def download(mode: Mode, progress: Progress | None = None) -> list[str]:
    """Fetch a model unless it is here. Return the paths of its weights and its vocabulary."""
    model = MODELS[mode]
    return [_fetch(model, file, progress) for file in (model.weights, _TOKENIZER)]


def digest(text: str) -> int:
    """Return a number that stands for a text, so that the cache of vectors holds none."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())


def embed(texts: Sequence[str], mode: Mode, cache: Path | None, progress: Progress | None) -> Array:
    """Return half-precision vectors, the same whether they are new or cached."""
    folder = cache and cache / f"embeddings-{mode}"
    keys = np.array(list(map(digest, texts)), np.uint64)
    keys, first, places = np.unique(keys, return_index=True, return_inverse=True)
    vectors = np.zeros((len(keys), DIMENSIONS), np.float16)
    missing = np.ones(len(keys), bool)
    for entries in _cached(folder) if folder and texts else ():
        at = np.searchsorted(keys, entries["key"]).clip(max=len(keys) - 1)
        wanted = keys[at] == entries["key"]
        vectors[at[wanted]], missing[at[wanted]] = entries["vector"][wanted], False
    if len(new := np.flatnonzero(missing)):
        encode = load_encoder(mode, progress)
        for start in range(0, len(new), _TEXTS_PER_FILE):
            if progress:
                progress(tr("Reading new queries"), start, len(new))
            some = new[start : start + _TEXTS_PER_FILE]
            vectors[some] = encode([texts[index] for index in first[some]])
            if folder:
                _keep(folder, keys[some], vectors[some])
    return vectors[places]


def _cached(folder: Path) -> Iterator[Array]:
    for path in sorted(folder.glob("*.npy")):
        with suppress(OSError, ValueError, EOFError):  # a damaged file is computed again
            if (entries := np.load(path)).dtype == _ENTRY:
                yield entries


def _keep(folder: Path, keys: Array, vectors: Array) -> None:
    entries, content = np.empty(len(keys), _ENTRY), BytesIO()
    entries["key"], entries["vector"] = keys, vectors
    np.save(content, entries)
    with suppress(OSError):  # a read-only folder only costs time
        write_whole(folder / f"{os.urandom(8).hex()}.npy", content.getvalue())


def load_encoder(mode: Mode, progress: Progress | None = None) -> Encoder:
    """Return the function that turns texts into vectors of length 1."""
    if mode == "english" and not find_spec("onnxruntime"):  # as on Python 3.15
        raise SkillcovError(tr("This model needs onnxruntime. Install it, or use --model offline."))
    weights, vocabulary = download(mode, progress)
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
            list(pool.map(run, _batches(list(map(len, tokens)), MODELS[mode].batch)))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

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
