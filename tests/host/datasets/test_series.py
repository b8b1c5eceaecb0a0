"""Series as people save them give the samples that a clean array does."""

import shutil

import numpy as np
import pandas
import pytest
from layouts import AXES, CLASSES, new, read

from unfading.host import LearningWarning, UnfadingError
from unfading.host.datasets.scaling import Scaling
from unfading.host.saved.description import Description
from unfading.host.settings.reading import Reading
from unfading.host.settings.training import Settings

STEPS = 20
X = np.random.default_rng(0).normal(size=(12, STEPS, 3)).round(3)
Y = np.repeat(CLASSES, 4)
#: One after another, with a label on each row. Each class has 80 rows.
LOG = pandas.DataFrame(X.reshape(-1, 3), columns=AXES).assign(label=Y.repeat(STEPS))
ROWS = np.arange(len(LOG))


def assert_same(data, x=X, y=Y):
    assert data.x.tolist() == x.tolist()
    assert data.y.tolist() == y.tolist()


def saved(tmp_path, frame, **how):
    frame.to_csv(path := tmp_path / "log.csv", **{"index": False} | how)
    return path


def later(source, first, labelled=False, **settings):
    """As a learner that was made from ``first`` reads it."""
    scaling = Scaling(shape=first.x.shape[1:], columns=first.columns).including(first)
    description = Description(
        settings=Settings(), reading=Reading.of(first.decided), scaling=scaling, labels=[]
    )
    return description.read(source, labelled=labelled, **settings)


def ts_text(series, labels=Y, tags="", cell="{1}"):
    lines = ["# About it", "@problemName Things", tags, "@classLabel true cup key pen", "@data"]
    for steps, label in zip(series, labels, strict=True):
        fields = (",".join(cell.format(*x) for x in enumerate(axis)) for axis in steps.T)
        lines.append(":".join([*fields, label]))
    return "\n".join(lines)


@pytest.mark.parametrize(
    "form", [{}, {"tags": "@timeStamps true", "cell": "(2025-01-31 14:30:{0:02},{1})"}]
)
def test_ts_files(tmp_path, form):
    (tmp_path / "a.ts").write_text(ts_text(X, **form))
    assert_same(read(tmp_path / "a.ts"))


def test_a_folder_of_the_uea_archive(tmp_path):
    (tmp_path / "Things_TRAIN.ts").write_text(ts_text(X))
    (tmp_path / "Things_TEST.ts").write_text(ts_text(X[:2, :10], Y[:2]))
    (tmp_path / "ThingsDimension1_TRAIN.arff").write_text("@relation other")
    data = read(tmp_path)
    assert_same(data.training_part())
    assert data.x[data.is_test][:, [0, -1]].tolist() == X[:2, [0, 9]].tolist()


def test_a_program_beside_a_table_is_no_series(tmp_path):
    saved(tmp_path, LOG)
    (tmp_path / "app.ts").write_text("export const a = 1;")
    assert read(tmp_path).x.shape == (240, 3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1,2:3,4:cup", "Line 18 .* does not have 3 channels"),
        ("1,2:3,4:5:cup", "channels of different lengths"),
        ("1,?,2:1,2,3:1,2,3:cup", "Line 18 .* missing values"),
        ("1,x:1,2:1,2:cup", "Line 18 .* not all numbers"),
    ],
)
def test_bad_ts_lines(tmp_path, line, cause):
    (tmp_path / "a.ts").write_text(f"{ts_text(X)}\n{line}")
    with pytest.raises(UnfadingError, match=cause):
        read(tmp_path / "a.ts")


def test_bytes_are_images_and_other_types_series():
    pixels = np.arange(12 * 8 * 8).reshape(12, 8, 8) % 256
    for x, settings, shape in [
        (pixels.astype(np.uint8), {}, (8, 8, 1)),
        (pixels.astype(np.uint8), {"series": True}, (8, 8)),
        (pixels, {}, (8, 8)),
        (pixels / 255, {"series": False}, (8, 8, 1)),
        (pixels[:, 0], {"series": True}, (8, 1)),
    ]:
        assert read((x, Y), **settings).x.shape[1:] == shape


def test_channels_may_come_first():
    long = np.tile(X, (1, 3, 1))
    assert_same(read((long.swapaxes(1, 2), Y)), long)
    assert_same(first := read((X.swapaxes(1, 2), Y), channels="first"))
    assert_same(later((X.swapaxes(1, 2), Y), first, labelled=True))
    with pytest.raises(UnfadingError, match="2 channels, but this learner's have 3"):
        later(X[..., :2], first)


def test_lengths_may_differ():
    series = [steps[: 9 + n] for n, steps in enumerate(X)]
    padded = np.where(np.arange(STEPS)[:, None] < 9 + np.arange(12)[:, None, None], X, np.nan)
    expected = [
        [np.interp(np.linspace(0, len(x) - 1, STEPS), range(len(x)), axis) for axis in x.T]
        for x in series
    ]
    for given in series, padded:
        assert read((given, Y)).x.swapaxes(1, 2) == pytest.approx(np.array(expected))
    assert read((series, Y), length=5).x.shape == (12, 5, 3)


CLOCKS = {
    "none": lambda t: {},
    "seconds": lambda t: {"Time (s)": t / 1000},
    "milliseconds": lambda t: {"millis": t.astype(int)},
    "maker's": lambda t: {"SampleTimeFine": t * 10},
    "unix": lambda t: {"timestamp": (1.75e12 + t).astype(int) * 1_000_000},
    "iso": lambda t: {"when": moments(t).strftime("%Y-%m-%dT%H:%M:%S.%f+01:00")},
    "european": lambda t: {"Datum": moments(t).strftime("%d.%m.%Y %H:%M:%S,%f")},
    "american": lambda t: {"time": moments(t).strftime("%m/%d/%Y %I:%M:%S.%f %p")},
    "packets": lambda t: {"t": t[np.arange(len(t)) // 5 * 5] + np.arange(len(t)) % 5 / 100},
    "counter": lambda t: {"step": (t / 20).round().astype(int)},
}


def moments(milliseconds):
    return pandas.Timestamp("2025-01-12 23:59:57") + pandas.to_timedelta(milliseconds, "ms")


def ticks(count, seed=0):
    """Milliseconds at 50 Hz, with jitter."""
    return 20 * np.arange(count) + np.random.default_rng(seed).uniform(0, 9, count)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_file_a_recording(tmp_path, clock):
    for number, (steps, label) in enumerate(zip(X, Y, strict=True)):
        columns = CLOCKS[clock](ticks(STEPS, number)) | dict(zip("xyz", steps.T, strict=True))
        pandas.DataFrame(columns).to_csv(new(tmp_path / f"{label}/{number:02}.csv"), index=False)
    assert_same(data := read(tmp_path))
    assert data.columns == ("x", "y", "z")
    assert data.files[-1].replace("\\", "/") == "pen/11.csv"
    assert later(tmp_path / "pen/11.csv", data).x.tolist() == X[11:].tolist()


@pytest.mark.parametrize("timed", [False, True])
def test_recordings_without_a_header(tmp_path, timed):
    for number, (steps, label) in enumerate(zip(X, Y, strict=True)):
        rows = np.column_stack([ticks(STEPS, number), steps]) if timed else steps
        np.savetxt(tmp_path / f"{label}_{number:02}.txt", rows, fmt="%.3f")
    assert_same(data := read(tmp_path))
    assert later(tmp_path / "pen_11.txt", data).x.tolist() == X[11:].tolist()


def test_numbered_recordings_of_one_class(tmp_path):
    for number, steps in enumerate(X[:4]):
        frame = pandas.DataFrame(steps, columns=AXES).assign(ms=ticks(STEPS))
        frame.to_csv(new(tmp_path / f"cup/{number}.csv"), index=False)
    with pytest.raises(UnfadingError, match="labels_from=folder or --set labels_from=name"):
        read(tmp_path / "cup")
    assert_same(first := read(tmp_path / "cup", labels_from="folder"), X[:4], Y[:4])
    for learner in first, read((X, Y)):
        assert_same(later(tmp_path / "cup", learner, labelled=True), X[:4], Y[:4])


def test_a_clock_without_a_name_is_no_label(tmp_path):
    frame = LOG[AXES][:STEPS].assign(ms=np.cumsum(ROWS[:STEPS] % 3 * 11 + 15))
    path = saved(tmp_path, frame[["ms", *AXES]], header=False)
    assert later(path, read(LOG, window=STEPS)).x.tolist() == X[:1].tolist()


def test_an_array_a_recording(tmp_path):
    for number, (steps, label) in enumerate(zip(X, Y, strict=True)):
        np.save(new(tmp_path / f"{label}/{number:02}.npy"), steps)
    assert_same(data := read(tmp_path))
    assert later(tmp_path / "pen", data).x.tolist() == X[8:].tolist()


@pytest.mark.parametrize(
    ("ending", "between"),
    [("\n", "\n"), ("\n", ",,\n"), ("\r\r\n", "\r\r\n"), ("\n", "ax,ay,az\n")],
)
def test_recordings_between_empty_lines(tmp_path, ending, between):
    for label in CLASSES:
        blocks = ("".join(",".join(map(str, row)) + ending for row in x) for x in X[label == Y])
        (tmp_path / f"{label}.csv").write_text("ax,ay,az\n" + between.join(blocks), newline="")
    assert_same(data := read(tmp_path))
    assert data.starts.tolist() == [0, 20, 40, 60] * 3
    assert read(tmp_path, rows_are_samples=True).x.shape == (240, 3)


def test_a_test_set_is_read_as_the_training_set_is(tmp_path):
    for number, (steps, label) in enumerate(zip(X, Y, strict=True)):
        for part in ["train", "test"][: 1 + (number % 4 == 0)]:
            path = new(tmp_path / f"{part}/{label}/{number:02}.csv")
            pandas.DataFrame(steps, columns=AXES).to_csv(path, index=False)
    data = read(tmp_path)
    assert_same(data.rows(data.is_test), X[::4], Y[::4])


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"trial": ROWS // STEPS, "t": ROWS % STEPS / 50}, {}),
        ({"id": ROWS // STEPS, "time": ROWS % STEPS}, {}),
        ({"which": ROWS // STEPS}, {"recording": "which"}),
        ({"millis": 20 * ROWS + 5000 * (ROWS // STEPS)}, {"series": True}),
    ],
)
def test_recordings_in_one_table(tmp_path, columns, settings):
    assert_same(read(saved(tmp_path, LOG.assign(**columns)), **settings))


def test_a_gap_does_not_halve_a_recording_that_is_one_sample(tmp_path):
    frame = LOG.assign(trial=ROWS // STEPS, t=ROWS + 9 * (ROWS > 30))
    assert_same(data := read(path := saved(tmp_path, frame)))
    assert_same(later(path, data))


def test_rows_stay_samples_unless_told_otherwise(tmp_path):
    assert read(saved(tmp_path, LOG.assign(timestamp=ROWS, subject=ROWS // 10))).x.shape == (240, 3)
    for columns in (
        {"trial": ROWS // 10},
        {"id": ROWS // 10, "timestamp": ROWS * 97 % 240},
        {"window": ROWS // 7 % 2, "timestamp": ROWS},
    ):
        assert read(saved(tmp_path, LOG.assign(**columns))).x.ndim == 2


def assert_windows(data, starts, window=30):
    assert data.starts.tolist() == starts
    rows = np.add.outer(starts, range(window))
    assert_same(data, LOG[AXES].to_numpy()[rows], LOG.label.to_numpy()[starts])


def test_windows_stop_where_the_label_changes(tmp_path):
    for source in saved(tmp_path, LOG), LOG, (LOG[AXES].to_numpy(), LOG.label):
        assert_windows(read(source, window=30), [0, 30, 80, 110, 160, 190])
        assert_windows(read(source, window=30, hop=25), [0, 25, 50, 80, 105, 130, 160, 185, 210])


def test_another_spelling_is_no_change_of_label():
    frame = LOG.assign(label=np.where(ROWS % 7, "1", "01"))
    assert read(frame, window=100).starts.tolist() == [0, 100]


def test_series_in_an_array_are_cut_too():
    data = read((X, Y), window=10, hop=8)
    assert_same(data, np.stack([X[:, :10], X[:, 8:18]], 1).reshape(-1, 10, 3), Y.repeat(2))
    assert (data.starts[:4].tolist(), data.groups[:4].tolist()) == ([0, 8, 0, 8], [0, 0, 1, 1])


#: Where something ends a recording before row 10.
AFTER_A_BREAK = [10, 40, 80, 110, 160, 190]


@pytest.mark.parametrize("jump", [1000, -1000])
@pytest.mark.parametrize("clock", list(CLOCKS)[1:])
def test_windows_stop_at_a_gap_in_time(tmp_path, clock, jump):
    frame = LOG.assign(**CLOCKS[clock](2000 + ticks(len(LOG)) + jump * (ROWS >= 10)))
    assert_windows(data := read(saved(tmp_path, frame), window=30), AFTER_A_BREAK)
    assert str(data.times[0])[:8] == str(frame.iloc[10, -1])[:8]


def test_other_clocks(tmp_path):
    times = moments(ticks(len(LOG)) + 9000 * (ROWS >= 10))
    assert_windows(read(LOG.set_axis(times.tz_localize("UTC")), window=30), AFTER_A_BREAK)
    coarse = saved(tmp_path, LOG.assign(timestamp=times.floor("s")))
    assert_windows(read(coarse, window=30), AFTER_A_BREAK)
    assert read(coarse, window=30, gap=20).starts[0] == 0


def test_the_newest_row_may_come_first(tmp_path):
    frame = LOG.assign(timestamp=ticks(len(LOG)))
    assert_same(read(saved(tmp_path, frame[::-1]), window=STEPS))
    with pytest.raises(UnfadingError, match="not in the order of 'timestamp'"):
        read(saved(tmp_path, frame.sample(frac=1, random_state=0)), window=STEPS)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("Subject", {}), ("session_id", {}), ("who", {"group": "who"}), ("who", {"ignore": "who"})],
)
def test_windows_stop_where_the_subject_changes(tmp_path, name, settings):
    path = saved(tmp_path, LOG.assign(**{name: 1 + (ROWS >= 10)}))
    assert_windows(data := read(path, window=30, **settings), AFTER_A_BREAK)
    assert_windows(later(path, data, window=30), AFTER_A_BREAK)


def test_subjects_may_write_in_turn(tmp_path):
    both = pandas.concat([LOG.assign(user="ann"), LOG.assign(user="bob", ax=0.0)])
    data = read(saved(tmp_path, both.sort_index(kind="stable")), window=STEPS)
    assert_same(data.rows(np.arange(12)))


def test_lines_of_user_activity_time_and_axes(tmp_path):
    frame = LOG.assign(user=1 + (ROWS >= 10), time=(4e4 + ticks(240) + 900 * (ROWS >= 90)) * 1e6)
    path = saved(tmp_path, frame[["user", "label", "time", *AXES]], header=False)
    data = read(path, window=30, label=2, ignore="1,3")
    assert_windows(data, starts := [10, 40, 90, 120, 160, 190])
    assert_windows(later(path, data, window=30, label=2), starts)


def test_rows_without_a_label_are_passed_over(tmp_path):
    frame = LOG.assign(label=LOG.label.where(ROWS != 9))
    assert_windows(read(saved(tmp_path, frame), window=30), AFTER_A_BREAK)


def test_windows_stop_at_the_end_of_a_file(tmp_path):
    for name, rows in ("1", LOG[:10]), ("2", LOG[10:]):
        rows.to_csv(new(tmp_path / f"tables/log{name}.csv"), index=False)
        np.savez(new(tmp_path / f"arrays/{name}"), x=rows[AXES], y=rows.label.to_numpy(str))
    shutil.make_archive(tmp_path / "zipped", "zip", tmp_path / "tables")
    for name in "tables", "arrays", "zipped.zip":
        assert read(tmp_path / name, window=30).starts.tolist() == [x - 10 for x in AFTER_A_BREAK]


def test_a_long_recording_is_cut_for_a_learner_of_whole_ones(tmp_path):
    first = read((X, Y))
    for source in saved(tmp_path, LOG[AXES]), LOG[AXES].to_numpy():
        assert later(source, first).x.tolist() == X.tolist()
    assert later(LOG[AXES], first, hop=110).starts.tolist() == [0, 110, 220]
    assert later(LOG[AXES][:25], first).x.shape == (1, STEPS, 3)
    assert later(np.tile(X, (1, 3, 1)), first).x.shape == X.shape


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"window": 81}, "no recording has 81 steps: the longest has 80"),
        ({"series": True, "hop": 5}, "Set window too"),
        ({"hop": 5}, "Set window too"),
        ({"window": 5, "series": False}, "window cuts series"),
        ({"window": 5, "length": 20_000}, "over the limit of 32,768"),
        ({"recording": "take"}, "has no 'take'"),
    ],
)
def test_refusals(settings, cause):
    with pytest.raises(UnfadingError, match=cause):
        read(LOG, **settings)


def test_one_recording_far_longer_than_the_rest_is_asked_about():
    frame = LOG.assign(trial=np.minimum(ROWS // 10, 18))
    with pytest.raises(UnfadingError, match=r"up to 60 steps, and usually 10.*window=N"):
        read(frame, series=True)


def test_later_recordings_to_learn_stay_whole():
    first = read((X, Y))
    assert later(LOG, first, labelled=True).x.shape == (3, STEPS, 3)
    with pytest.raises(UnfadingError, match=r"up to 240 steps.*window=20.*length=20"):
        later(LOG.assign(label="cup"), first, labelled=True)


def test_a_class_too_short_for_a_window_is_named():
    with pytest.warns(LearningWarning, match="no recording of 'cup' has 30 steps"):
        read(LOG[60:], window=30)
