"""A BERT encoder's forward pass in NumPy, so that the multilingual model needs no torch."""

from typing import Any, cast

import numpy as np
from safetensors import safe_open

Array = np.ndarray[Any, Any]

_HEAD_SIZE = 32  # in all MiniLM models
_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    """Runs the weights in a safetensors file."""

    def __init__(self, path: str) -> None:
        self._file = cast(Any, safe_open(path, framework="numpy"))
        names = self._file.keys()
        self._weights: dict[str, Array] = {
            name: self._file.get_tensor(name) for name in names if name != _WORDS
        }
        self._words = self._file.get_slice(_WORDS)  # four fifths of the file, and mostly unused
        self._layers = sum(name.endswith("query.bias") for name in names)

    def __call__(self, ids: Array) -> Array:
        """Return the last layer's states, for texts of equal length."""
        used, places = np.unique(ids, return_inverse=True)
        words = np.vstack([self._words[word : word + 1] for word in used.tolist()])
        states = words[places.reshape(ids.shape)]
        states += self._weights["embeddings.position_embeddings.weight"][: ids.shape[1]]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        shape = states.shape
        states = self._norm("embeddings", states.reshape(-1, shape[-1]))
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._attention(f"{layer}.attention.self", states, len(ids))
            states = self._output(f"{layer}.attention.output", attended, states)
            widened = _gelu(self._dense(f"{layer}.intermediate.dense", states))
            states = self._output(f"{layer}.output", widened, states)
        return states.reshape(shape)

    def _attention(self, name: str, states: Array, texts: int) -> Array:
        heads = (texts, len(states) // texts, -1, _HEAD_SIZE)
        query, key, value = (
            self._dense(f"{name}.{part}", states).reshape(heads).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(2, 3) / _HEAD_SIZE**0.5
        scores = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Array = scores / scores.sum(axis=-1, keepdims=True) @ value
        return mixed.swapaxes(1, 2).reshape(states.shape)

    def _output(self, name: str, states: Array, residual: Array) -> Array:
        return self._norm(name, self._dense(f"{name}.dense", states) + residual)

    def _dense(self, name: str, states: Array) -> Array:
        result: Array = states @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _norm(self, name: str, states: Array) -> Array:
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(np.square(states).mean(axis=1, keepdims=True) + 1e-12)
        states *= self._weights[f"{name}.LayerNorm.weight"]
        states += self._weights[f"{name}.LayerNorm.bias"]
        return states


def _gelu(x: Array) -> Array:
    """Use the usual tanh approximation, in place: erf would take longer than all the rest."""
    factor = x * x
    factor *= 0.0356774
    factor += 0.7978846
    factor *= x
    np.tanh(factor, out=factor)
    factor += 1
    x *= factor
    x *= 0.5
    return x
