"""Puts a learner's head on the device, for as long as that head stays as it is."""

from unfading.firmware.device import Device

from ..saved.learners import capture_weights
from .adaptive import AdaptiveLearner
from .answers import Answerer
from .plain import predicting


class StandIn:
    """A head that is not the network displaces it from the device while it answers."""

    def __init__(self) -> None:
        self._answerer: Answerer | None = None

    def answerer(self, adaptive: AdaptiveLearner, device: Device) -> Answerer:
        """For the learner as it is now."""
        description, learner, answering = adaptive.description, adaptive.learner, adaptive.answering
        if self._answerer is None or self._answerer.answering is not answering:
            self.release()
            if answering.head.kind != "network":
                learner = predicting(description, answering.head, capture_weights(learner), device)
            outputs = range(len(description.labels))
            self._answerer = Answerer(description, answering, learner, outputs)
        return self._answerer

    def release(self) -> None:
        """So that the network can take the device back without saving the head first."""
        if self._answerer and self._answerer.answering.head.kind != "network":
            self._answerer.learner.close()
        self._answerer = None
