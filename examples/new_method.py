"""A new method in a few lines: hold each weight as firmly as it has travelled.

A weight that moved far while a task was learned probably matters to that task. The host works out
how far at each boundary, and the device applies the penalty. Run this file, or use it as a plug-in:

unfading train permuted-digits --plugin examples/new_method.py --method moved --set firmness=5
"""

from unfading.host import Holds, Method, Needs, train


class HoldWhatMoved(Method):
    name = "moved"
    needs = Needs(penalties=True)
    # Whatever is kept in `state` is saved in checkpoints. This says what each array is.
    holds = {"start": Holds.WEIGHTS, "travel": Holds.IMPORTANCE}

    class Settings(Method.Settings):
        firmness: float = 3.0

    def start(self, learner):
        self.keep_layers("start", learner.codes())
        self.keep_layers("travel", [0 * weights for weights in learner.weights()])

    def consolidate(self, learner):
        before = learner.weights(self.kept_layers("start"))
        for layer, weights in enumerate(learner.weights()):
            self.state[f"travel{layer}"] += abs(weights - before[layer])
        self.keep_layers("start", learner.codes())

    def penalty(self, learner):
        return [self.settings.firmness * travel for travel in self.kept_layers("travel")]


if __name__ == "__main__":
    for methods in [], [HoldWhatMoved()]:
        result = train("permuted-digits", tasks=5, methods=methods)
        accuracy, forgetting = result.average_accuracy, result.forgetting
        print(f"{result.config.method}: accuracy {accuracy:.1%}, forgetting {forgetting:.1%}")
