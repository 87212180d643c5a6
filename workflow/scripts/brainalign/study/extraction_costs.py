"""The tokens, memory and disk that one extraction takes."""

from dataclasses import dataclass

from brainalign.contexts import LONGEST_CONTEXT, MAX_CONTEXT
from brainalign.study.data_sizes import StimulusSize
from brainalign.study.experiment_keys import NarrativeExtraction
from brainalign.study.model_files import ModelSize
from brainalign.study.step_settings import ExtractSettings

TYPICAL_DEPTH, TYPICAL_WIDTH = 12, 768
_TYPICAL_VOCABULARY, _TYPICAL_WINDOW = 100_000, 1024
# Perplexity is measured on a sample of a longer text, of about this many tokens.
_PERPLEXITY_TOKENS = 14_000


@dataclass
class ExtractionSize:
    """One text model, the stimuli that it reads, and how it reads them."""

    model: ModelSize
    stimuli: StimulusSize
    settings: ExtractSettings

    def longest_context(self) -> float:
        """Return the stimuli in the longest input sequence."""
        if not isinstance(extraction := self.settings.extraction, NarrativeExtraction):
            return 3 if extraction.passage_context else 1
        context: float = max(extraction.context)
        if context == MAX_CONTEXT:
            window = self.model.config.window if self.model.config.keys else _TYPICAL_WINDOW
            context = min((window or MAX_CONTEXT) / self.stimuli.tokens_per_item, LONGEST_CONTEXT)
        return min(context, self.stimuli.items / self.stimuli.stories)

    def tokens(self, stride: int | None = None) -> float:
        """Count the tokens that the model reads, with the settings' stride or with another."""
        read, longest = float(self.stimuli.items), self.longest_context()
        if not isinstance(extraction := self.settings.extraction, NarrativeExtraction):
            return read * longest * self.stimuli.tokens_per_item
        if self.model.config.is_encoder or self.settings.position == "shuffled":
            read *= sum(min(context, longest) for context in extraction.context)
        else:  # A decoder reads each story's first window once, for all of its words.
            first = self.stimuli.stories * longest
            read = first + (read - first) / (stride or extraction.stride) * longest
        return read * self.stimuli.tokens_per_item

    def operations(self) -> float:
        """Count the floating-point operations."""
        depth, width, settings = self._depth, self._width, self.settings
        block, head = 24 * width**2, _TYPICAL_VOCABULARY * width
        if settings.measure != "states":
            return self.tokens() * (depth * block + head) * (settings.measure == "surprisal")
        sample = min(self.stimuli.items * self.stimuli.tokens_per_item, _PERPLEXITY_TOKENS)
        deepest = max(max(settings.layers or [depth]), 1)
        return self.tokens() * deepest * block + sample * (depth * block + head) * self._predicts

    def memory(self) -> float:
        """Return the bytes of the weights, of their loading, and of one batch."""
        depth, width, extraction = self._depth, self._width, self.settings.extraction
        weights = self.model.parameters or (12 * depth * width + _TYPICAL_VOCABULARY) * width
        held = weights * (4 if extraction.precision == "float32" else 2)
        longest = self.longest_context() * self.stimuli.tokens_per_item
        per_token = 4 * width * (depth + 30) + 8 * _TYPICAL_VOCABULARY * self._predicts
        attention = ("attention" in extraction.units) * 4 * (depth + 4) * width / 64 * longest**2
        # A part of the checkpoint, or a small model's packed weights, lie beside the rest.
        return held + min(4 * weights, 4e9) + max(longest, 1024) * per_token + attention + 1e9

    def disk(self) -> float:
        """Return the bytes of the stored features."""
        extraction, values = self.settings.extraction, self._width
        if self.settings.measure == "states":
            arrays = len(self.settings.layers or range(self._depth + 1))
            values *= arrays * (1 + ("head" in extraction.units))
        values = 1 if self.settings.measure == "surprisal" else values
        return 4 * self.stimuli.items * len(getattr(extraction, "context", [0])) * values

    @property
    def _depth(self) -> int:
        return self.model.depth or TYPICAL_DEPTH

    @property
    def _width(self) -> int:
        return self.model.width or TYPICAL_WIDTH

    @property
    def _predicts(self) -> bool:
        asked = self.settings.measure == "surprisal" or self.settings.measures_perplexity
        return asked and not self.model.config.is_encoder
