"""The errors that skillcov shows as a message, never as a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from coverage_core.language import tr


class SkillcovError(Exception):
    """Something could not be done. The message names the file, the place and the remedy."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known word is close."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    close = get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5)
    return " " + tr("Did you mean “{word}”?", word=by_folded[close[0]]) if close else ""


def not_in_the_core(part: str) -> SkillcovError:
    """Return the error for a package or folder that only the whole product installs."""
    return SkillcovError(
        tr(
            "skillcov-core cannot do this, because it lacks “{part}”. Install the whole product: "
            "“pip install .” in a clone of skillcov.",
            part=part,
        )
    )


@contextmanager
def explaining_missing_packages() -> Iterator[None]:
    """Turn a failed import into a message that says what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise not_in_the_core(str(error.name).partition(".")[0]) from error
