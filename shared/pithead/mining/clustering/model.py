"""The base of every clustering method's model."""

from pithead.data.dataset import Dataset
from pithead.engine.codec import record
from pithead.engine.runner import Runner
from pithead.mining.clustering.comparison import compare
from pithead.mining.clustering.segmentation import Segmentation
from pithead.mining.contract import Comparison, Model


@record
class ClusterModel(Segmentation):
    """A method adds its own fields and `label`."""

    def compare(self, earlier: Model, data: Dataset, runner: Runner) -> Comparison:
        assert isinstance(earlier, Segmentation)
        return compare(earlier, self, data, runner)
