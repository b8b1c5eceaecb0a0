"""Tells the user what became of an imported network, through ``logging`` at the level ``INFO``."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from ..datasets.wording import listed, quoted
from .pretrained import Pretrained

_log = logging.getLogger(__name__)
_MOST_SHOWN = 100


def announce(
    path: str, pretrained: Pretrained, labels: Sequence[str], accuracy: Callable[[], str] | None
) -> None:
    """For a learner whose outputs have these labels. ``accuracy`` is asked only if it is shown."""
    if not _log.isEnabledFor(logging.INFO):
        return
    weights, names = sum(each.size for each in pretrained.codes), pretrained.labels
    _log.info(f"Imported {Path(path).name}: {pretrained.network}, with {weights:,} weights")
    if pretrained.gain < 1:
        _log.info(
            f"Its logits are divided by {1 / pretrained.gain:g} to fit the core, which changes no "
            "answer. If it was trained on smaller inputs than these, set input_std."
        )
    kept = [f"{output} is {quoted(name)}" for output, name in enumerate(names) if name in labels]
    new = [quoted(label) for label in dict.fromkeys(labels) if label not in names]
    if not kept:
        _log.info(
            f"None of its {len(names)} outputs is taken for one of these labels, so it gets a new "
            "head. If some stand for them, set output_labels."
        )
    for title, items in ("Its outputs", kept), ("New outputs", new):
        if items:
            _log.info(f"{title}: {listed(items, _MOST_SHOWN)}")
    if accuracy:
        _log.info(f"Accuracy before learning: {accuracy()}")
