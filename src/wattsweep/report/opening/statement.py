"""One answer or warning, in plain words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Statement:
    """A few sentences that can be read without any table."""

    text: str
    anchor: str = ""  # the place on the page that has the details
    emphasis: str = ""  # the words of `text` that the page sets in bold

    def around_emphasis(self) -> tuple[str, str, str]:
        """Return the text before the emphasis, the emphasis, and the text after it."""
        return self.text.partition(self.emphasis) if self.emphasis else (self.text, "", "")
