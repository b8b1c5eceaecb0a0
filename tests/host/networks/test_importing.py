"""A file's network gives ONNX Runtime's logits on the core, or is refused with the reason."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import Sketch, outputs_of

from unfading.host import Learner, UnfadingError
from unfading.host.networks.importing.importer import Importer
from unfading.host.settings.training import Settings

SAME = {"pads": [1] * 4}
IMAGE, SERIES = (9, 8, 3), (40, 3)


def pooled(s, x, channels):
    return s.dense(s.Flatten(s.GlobalAveragePool(x)), channels, 4)


def residual(s):
    x = s.Relu(s.norm(s.Conv("x", s.weights(6, 3, 3, 3), **SAME), 6))
    x = s.Relu(
        s.Add(x, s.norm(s.conv(s.Relu(s.conv(x, 6, 6, 3, 3, **SAME)), 6, 6, 3, 3, **SAME), 6))
    )
    branch = s.conv(x, 8, 6, 3, 3, strides=[2, 2], **SAME)
    x = s.Relu(s.Add(branch, s.conv(x, 8, 6, 1, 1, strides=[2, 2])))
    return s.dense(s.ReduceMean(x, [-1, -2], keepdims=0), 8, 4)


def preactivated(s):
    x = s.conv("x", 5, 3, 3, 2)
    x = s.Sum(x, s.conv(s.Relu(s.norm(x, 5)), 5, 5, 3, 3, **SAME), s.Relu(x))
    return pooled(s, s.Relu(s.norm(s.Sub(x, s.MaxPool(x, kernel_shape=[3, 3], **SAME)), 5)), 5)


def adds_the_sample(s):
    return pooled(s, s.Relu(s.Add("x", s.conv("x", 3, 3, 3, 3, **SAME))), 3)


def viewed_by_its_size(s):
    x = s.Relu(s.MaxPool(s.conv("x", 4, 3, 3, 3), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1))
    first = s.Constant(value=numpy_helper.from_array(np.array(0)))
    x = s.Reshape(x, s.Concat(s.Unsqueeze(s.Gather(s.Shape(x), first), [0]), [-1], axis=0))
    return s.dense(s.Dropout(s.Identity(s.Relu(s.dense(x, 48, 9)))), 9, 4)


def normalised_inside(s):
    x = s.Div(s.Sub(s.Mul("x", 0.5), [[[0.3]], [[-1.0]], [[2.0]]]), [[[0.5]], [[1.0]], [[2.0]]])
    return s.dense(s.Flatten(s.Relu(s.conv(x, 2, 3, 3, 3, **SAME))), 144, 4)


def norms_after_relus(s):
    x = s.conv(s.norm(s.Relu(s.conv(s.Mul("x", -1.0), 4, 3, 2, 2)), 4), 4, 4, 3, 3)
    x = s.conv(s.norm(s.Relu(x), 4), 4, 4, 3, 3, **SAME)
    return s.dense(s.norm(s.Flatten(s.Relu(x)), 120), 120, 4)


def grouped_and_dilated(s):
    x = s.Relu(s.conv("x", 6, 1, 3, 2, group=3, dilations=[2, 3], auto_pad="VALID"))
    x = s.Clip(s.conv(x, 6, 1, 2, 2, group=6, auto_pad="SAME_LOWER", strides=[1, 2]), 0.0)
    x = s.AveragePool(
        s.conv(x, 4, 3, 1, 1, group=2), kernel_shape=[2, 2], count_include_pad=1, **SAME
    )
    return s.Squeeze(s.GlobalMaxPool(x), [2, 3])


def channels_last(s):
    x = s.Transpose(s.Pad("x", [0, 0, 1, 0, 0, 1, 2, 0]), perm=[0, 3, 1, 2])
    x = s.Pad(s.Relu(s.conv(x, 4, 3, 3, 3, strides=[2, 2])), [0, 0, 1, 1, 0, 0, 0, 0])
    x = s.Transpose(s.MaxPool(x, kernel_shape=[2, 2]), perm=[0, 2, 3, 1])
    x = s.Reshape(s.Relu(s.MatMul(x, s.weights(4, 3))), [-1, 60])
    return s.Add(s.MatMul(x, s.weights(4, 60).T), s.weights(4))


def series(s):
    x = s.Relu(s.conv("x", 6, 3, 5, pads=[4, 0], strides=[2]))
    x = s.conv(s.AveragePool(x, kernel_shape=[2], strides=[2]), 5, 6, 3, auto_pad="SAME_UPPER")
    return s.dense(s.ReduceMax(x, [2], keepdims=0), 5, 4)


def series_as_keras_has_them(s):
    x = s.conv(s.Transpose(s.Unsqueeze("x", [1]), perm=[0, 3, 1, 2]), 5, 3, 1, 4)
    x = s.MaxPool(s.Transpose(s.Relu(x), perm=[0, 1, 3, 2]), kernel_shape=[3, 1], strides=[2, 1])
    x = s.Transpose(s.conv(x, 6, 5, 3, 1, pads=[2, 0, 0, 0]), perm=[0, 2, 3, 1])
    return s.dense(s.Div(s.ReduceSum(x, [1, 2], keepdims=0), 9.0), 6, 4)


def squeezed_if_it_can_be(s):
    x = s.GlobalAveragePool(s.Relu(s.conv("x", 6, 3, 3)))
    is_one = s.Equal(s.Gather(s.Shape(x), [-1]), [1])
    branches = {}
    for name, made in ("then_branch", s.Squeeze(x, [2])), ("else_branch", s.Identity(x)):
        end = helper.make_tensor_value_info(made, TensorProto.FLOAT, None)
        branches[name] = helper.make_graph([s.nodes.pop(-2 + len(branches))], name, [], [end])
    return s.dense(s.If(is_one, **branches), 6, 4)


def deep_perceptron(s):
    x = s.dense(s.norm("x", 7), 7, 8)
    x = s.Relu(s.Add(x, s.dense(s.Relu(x), 8, 8)))
    for _ in range(6):
        x = s.Relu(s.dense(x, 8, 8))
    return s.Gemm(x, s.weights(8, 4), s.weights(4), alpha=0.5, beta=2.0)


def flattened_image(s):
    return s.dense(s.Relu(s.dense(s.Flatten("x"), 216, 9)), 9, 4)


def unrectified_after_an_image(s):
    x = s.Flatten(s.Relu(s.conv("x", 2, 3, 3)))
    return s.Relu(s.dense(s.dense(x, 76, 6), 6, 4))


def weights_first(s):
    return s.Transpose(s.MatMul(s.Transpose(s.weights(7, 4)), s.Transpose("x")))


def strided_view(s):
    """As PyTorch writes the mean of a tensor that has its channels last in memory."""
    x = s.Reshape(s.ReduceMean(s.Relu(s.conv("x", 4, 3, 3, 3)), [2, 3]), [-1])
    return s.Flatten(s.Gather(x, s.Reshape(s.Range(0, 4, 1), [1, 4, 1, 1])))


FIRST, AS_IT_IS = (lambda x: np.moveaxis(x, -1, 1)), (lambda x: x)
CASES = [
    *((each, IMAGE, FIRST) for each in (residual, preactivated, adds_the_sample, flattened_image)),
    *((each, IMAGE, FIRST) for each in (viewed_by_its_size, normalised_inside, norms_after_relus)),
    *(
        (each, SERIES, FIRST)
        for each in (series, squeezed_if_it_can_be, unrectified_after_an_image)
    ),
    *((each, (7,), AS_IT_IS) for each in (deep_perceptron, weights_first)),
    (grouped_and_dilated, IMAGE, FIRST),
    (strided_view, IMAGE, FIRST),
    (channels_last, IMAGE, AS_IT_IS),
    (series_as_keras_has_them, SERIES, AS_IT_IS),
]


def samples(shape, count=24):
    return np.random.default_rng(1).normal(size=(count, *shape)).astype(np.float32)


def saved(tmp_path, build, *sizes, **options):
    sketch = Sketch(*sizes, **options)
    return sketch.save(tmp_path / "net.onnx", build(sketch))


def core_logits(path, x, outputs=4, **settings):
    with Learner(x.shape[1:], outputs, network=path, **settings) as learner:
        answers = learner.predict(x)
        logits = learner.frozen().logits(learner.encode(x))
        assert answers.tolist() == logits.argmax(axis=1).tolist()
        return logits / 256 / learner.pretrained.gain


def assert_near(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=0.01 * np.abs(theirs).max())


@pytest.mark.parametrize(("build", "shape", "arrange"), CASES)
def test_the_core_gives_the_files_logits(tmp_path, build, shape, arrange):
    x = samples(shape)
    path = saved(tmp_path, build, *arrange(x).shape[1:])
    assert_near(core_logits(path, x), outputs_of(path, arrange(x)))


@pytest.mark.parametrize(("build", "shape", "arrange"), CASES)
def test_every_layer_learns_without_saturating(tmp_path, build, shape, arrange):
    x = samples(shape, 40)
    path = saved(tmp_path, build, *arrange(x).shape[1:])
    with Learner(shape, 4, network=path, skip=0, epochs=2) as learner:
        learner.learn(x, np.arange(len(x)) % 4)
        moved = map(np.not_equal, learner.codes(), learner.pretrained.codes, strict=True)
        assert all(each.any() for each in moved)
        assert not [name for name, n in learner.counts.items() if n and "SATURATED" in name.name]


def test_norms_additions_and_relus_cost_no_layers(tmp_path):
    with Learner(IMAGE, 4, network=saved(tmp_path, residual, 3, 9, 8)) as learner:
        assert " ".join(map(str, learner.network.body)) == "conv6 conv6 conv6 conv8 conv8 mean"


@pytest.mark.parametrize("ending", ["Softmax", "LogSoftmax", "Sigmoid"])
def test_an_ending_is_left_to_the_core(tmp_path, ending):
    x = samples(SERIES)
    theirs = outputs_of(saved(tmp_path, series, 3, 40), FIRST(x))
    path = saved(tmp_path, lambda s: getattr(s, ending)(series(s)), 3, 40)
    assert_near(core_logits(path, x), theirs)


def test_one_output_becomes_two_with_the_same_probability(tmp_path):
    x, path = samples((7,)), saved(tmp_path, lambda s: s.Sigmoid(s.dense("x", 7, 1)), 7)
    odds = np.exp(core_logits(path, x, outputs=2))
    assert_near(odds[:, 1:] / odds.sum(axis=1, keepdims=True), outputs_of(path, x))


def test_a_fixed_batch_and_free_sides(tmp_path):
    def build(s, batch):
        return s.dense(s.Reshape(s.GlobalAveragePool(s.conv("x", 5, 3, 3, 3)), [batch, 5]), 5, 4)

    x = samples(IMAGE)
    theirs = outputs_of(saved(tmp_path, lambda s: build(s, 1), 3, 9, 8), FIRST(x))
    path = saved(tmp_path, lambda s: build(s, 16), 3, "height", "width", batch=16)
    assert_near(core_logits(path, x), theirs)


def test_bytes_with_a_mean_and_a_deviation_for_each_channel(tmp_path):
    x = np.random.default_rng(2).integers(256, size=(24, *IMAGE), dtype=np.uint8)
    mean, deviation, path = [120, 90, 140], [60, 70, 50], saved(tmp_path, residual, 3, 9, 8)
    theirs = outputs_of(path, FIRST((x - np.array(mean)) / deviation).astype(np.float32))
    assert_near(core_logits(path, x, input_mean=mean, input_std=deviation), theirs)
    assert_near(core_logits(path, x), outputs_of(path, FIRST(x).astype(np.float32)))
    with pytest.raises(UnfadingError, match="input_std has 2 numbers"):
        core_logits(path, x, input_std="1,2")
    with pytest.raises(UnfadingError, match="describe a network in an ONNX file"):
        Learner(8, 2, input_std=255)


def test_features_in_units_far_apart_all_count(tmp_path):
    units = np.array([1e3, 1, 1e-3, 30, 0.1], np.float32)
    x = samples((5,)) * units
    path = saved(tmp_path, lambda s: s.MatMul("x", s.weights(5, 4) / units[:, None]), 5)
    assert_near(core_logits(path, x), outputs_of(path, x))


def test_weights_that_sixteen_bits_cannot_hold_are_refused(tmp_path):
    def build(s):
        sizes = np.array([1e6, 1, 1, 1, 1, 1])
        x = s.Relu(s.MatMul("x", s.weights(7, 6) * sizes))
        return s.MatMul(x, s.weights(6, 4) / sizes[:, None])

    with pytest.raises(UnfadingError, match="in 16 bits it gives its own answer for only"):
        core_logits(saved(tmp_path, build, 7), samples((7,)))


def test_calibration_does_not_depend_on_the_order_of_sums(tmp_path):
    """A network whose channels are numbered backwards has its sums in another order."""

    def calibrated(order):
        s = Sketch(3, 9, 8)
        x = s.Relu(s.Conv("x", s.weights(16, 3, 3, 3)[order]))
        path = s.save(
            tmp_path / "net.onnx", pooled(s, s.Conv(x, s.weights(8, 16, 3, 3)[:, order]), 8)
        )
        importer = Importer(Settings(network=path, hidden=()), IMAGE)
        return importer.network.measure(samples((216,)).astype(np.float64)).logits

    assert np.array_equal(calibrated(np.arange(16)), calibrated(np.arange(16)[::-1]))


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        (
            lambda s, x: s.Tanh(x),
            r"'tanh1' \(Tanh\) has an operator that the core lacks.*Conv, Gemm",
        ),
        (lambda s, x: s.Concat(x, x, axis=1), r"\(Concat\) has an operator"),
        (lambda s, x: s.Clip(x, 0.0, 6.0), "clips from 0.0 to 6.0"),
        (lambda s, x: s.Sigmoid(x), r"follows the node 'sigmoid1' \(Sigmoid\)"),
        (lambda s, x: s.Softmax(x, axis=1), "does not run over all"),
        (lambda s, x: s.Mul(x, x), "both depend on the sample"),
        (lambda s, x: s.Add(x, s.GlobalMaxPool(x)), "different shapes"),
        (lambda s, x: s.Add(x, s.Transpose(x, perm=[0, 1, 3, 2])), "different shapes"),
        (lambda s, x: s.Add(x, s.weights(6, 6)), "a constant for each pixel"),
        (lambda s, x: s.AveragePool(x, kernel_shape=[3, 3], **SAME), "fewer taps at the edge"),
        (
            lambda s, x: s.AveragePool(x, kernel_shape=[4, 4], strides=[4, 4], ceil_mode=1),
            "fewer taps at the edge",
        ),
        (lambda s, x: s.MaxPool(s.Pad(x, [0, 0, 1, 1] * 2), kernel_shape=[3, 3]), "lets padding"),
        (lambda s, x: s.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 2]), "is dilated"),
        (lambda s, x: s.Pad(x, [0, 0, 1, 1] * 2, mode="reflect"), "other than add zeros"),
        (lambda s, x: s.Pad(x, [0, 1, 0, 0] * 2), "mixed up, cut or padded"),
        (lambda s, x: s.Transpose(x, perm=[0, 2, 1, 3]), "mixed up, cut or padded"),
        (lambda s, x: s.Slice(x, [0], [3], [2]), "only a part"),
        (lambda s, x: s.ReduceMean(x, [1]), "whole lines or columns"),
        (lambda s, x: s.Cast(x, to=TensorProto.INT32), "rounds to whole numbers"),
        (lambda s, x: s.norm(x, 4, training_mode=1), r"after eval\(\)"),
        (lambda s, x: s.Mul(x, np.nan), "not finite"),
        (lambda s, x: s.Reshape(x, [1, 7]), "does not suit its inputs"),
        (lambda s, x: s.Add(x, s.ConstantOfShape([1 << 20, 1 << 20])), "the limit is"),
        (lambda s, x: s.conv(x, 4, 4, 3, 3, pads=[20] * 4), r"'conv1'.*a padding of 20"),
    ],
)
def test_what_the_core_cannot_do_is_refused(tmp_path, middle, reason):
    path = saved(tmp_path, lambda s: pooled(s, middle(s, s.conv("x", 4, 3, 4, 3)), 4), 3, 9, 8)
    with pytest.raises(UnfadingError, match=f"Cannot import .*net.onnx: .*{reason}"):
        Learner(IMAGE, 4, network=path)


def test_samples_that_do_not_suit_it_are_refused(tmp_path):
    path = saved(tmp_path, residual, 3, 9, 8)
    with pytest.raises(
        UnfadingError, match="takes 3 x 9 x 8 inputs, and the samples are 8 x 8 x 3"
    ):
        Learner((8, 8, 3), 4, network=path)
    with pytest.raises(UnfadingError, match="must be given with their axes"):
        Learner(216, 4, network=path)
    with pytest.raises(UnfadingError, match="Leave out --hidden"):
        Learner(IMAGE, 4, network=path, hidden=[10])
    with pytest.raises(UnfadingError, match="whether the channels come first or last"):
        Learner(IMAGE, 4, network=saved(tmp_path, flattened_image, 216))


@pytest.mark.parametrize(
    ("contents", "reason"),
    [(None, "No such file"), (b"", "no network"), (b"PK\x03\x04 a checkpoint", "not an ONNX file")],
)
def test_what_is_no_model_is_refused(tmp_path, contents, reason):
    if contents is not None:
        (tmp_path / "net.onnx").write_bytes(contents)
    with pytest.raises(UnfadingError, match=reason):
        Learner(7, 4, network=tmp_path / "net.onnx")


def test_a_side_file_is_read_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    s, x = Sketch(7), samples((7,))
    outside = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}
    path = s.save(folder / "net.onnx", s.dense("x", 7, 4), **outside)
    assert_near(core_logits(path, x), outputs_of(path, x))

    (folder / "net.data").rename(tmp_path / "net.data")
    (folder / "link.data").symlink_to(tmp_path / "net.data")
    (folder / "short.data").write_bytes(bytes(10))
    for location in (
        "net.data",
        "../net.data",
        str(tmp_path / "net.data"),
        "link.data",
        "short.data",
    ):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(UnfadingError, match="its side file must be whole, lie in its own"):
            Learner(7, 4, network=path)
