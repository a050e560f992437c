"""What a row's text must contain for a predicate to be true."""

from dataclasses import dataclass

from agentlake_engine.search.tokens import fold


@dataclass(frozen=True)
class Needle:
    """The column's folded text contains each word of ``text``; at a word's border wherever ``text`` has a space."""

    column: str
    text: str
    #: The predicate looks at a value that was extracted from the column as JSON.
    extracted: bool = False
    #: The predicate also looks at the text without a terminal's escapes.
    shown: bool = False


@dataclass(frozen=True)
class AllOf:
    needs: tuple["Need", ...]


@dataclass(frozen=True)
class AnyOf:
    needs: tuple["Need", ...]


Need = Needle | AllOf | AnyOf


def like_needles(pattern: str, escape: str = "") -> list[str]:
    """The folded stretches of a LIKE pattern between its wildcards. The ends of the text count as word borders."""
    stretches = [" "]
    characters = iter(pattern)
    for character in characters:
        if character == escape:
            stretches[-1] += next(characters, "")
        elif character in "%_":
            stretches.append("")
        else:
            stretches[-1] += character
    stretches[-1] += " "
    return [folded for stretch in stretches if (folded := fold(stretch)).strip()]
