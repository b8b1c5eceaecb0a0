"""Tables and arrays whose labels or parts are in several files, sheets or arrays."""

import json
import shutil

import numpy as np
import pandas
import pytest
from layouts import AXES, CLASSES, assert_holds, new, read, table
from scipy.io import savemat

from unfading.host.datasets.raw_data import check_classes
from unfading.host.settings.reading import FORMAT_1_READING
from unfading.rtl.errors import UnfadingError

TRAIN, VALID, TEST = table(), table(1, rows=2), table(2, rows=3)
X, Y = TRAIN[AXES].to_numpy(), TRAIN.label.to_numpy(str)
X_TEST, Y_TEST = TEST[AXES].to_numpy(), TEST.label.to_numpy(str)


def save(path, frame, **options):
    frame.to_csv(new(path), **{"index": False} | options)


def save_classes(root, pattern, frame=TRAIN, **options):
    for label, rows in frame.groupby("label"):
        save(root / pattern.format(label), rows.drop(columns="label"), **options)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "pattern", ["{}.csv", "set/{}_01.csv", "{}1.txt", "{}_data.csv", "{}/log.csv", "{}.3f9a.csv"]
)
def test_a_file_for_each_class(tmp_path, pattern, header):
    save_classes(tmp_path / "set", pattern, header=header)
    (tmp_path / "set/README.txt").write_text("Three things.")
    assert_holds(read(tmp_path / "set"), TRAIN)
    assert_holds(read(shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")), TRAIN)


@pytest.mark.parametrize("pattern", ["{part}/{{}}.csv", "{{}}_{part}.csv", "{{}}/{part}.csv"])
def test_a_file_for_each_class_and_part(tmp_path, pattern):
    save_classes(tmp_path, pattern.format(part="train"))
    save_classes(tmp_path, pattern.format(part="test"), TEST)
    assert_holds(read(tmp_path), TRAIN, TEST)


def test_each_files_clock_starts_again(tmp_path):
    save_classes(tmp_path, "{}.csv", TRAIN.assign(time=np.arange(60) % 20))
    assert_holds(read(tmp_path), TRAIN)


def test_a_class_may_be_called_train(tmp_path):
    save_classes(tmp_path, "{}.csv", frame := table(labels=("bus", "car", "train")))
    assert_holds(read(tmp_path), frame)


def test_files_that_hold_their_labels_are_joined(tmp_path):
    save(tmp_path / "ann.csv", TRAIN[:30])
    save(tmp_path / "bob.csv", TRAIN[30:][["label", *AXES[::-1]]])
    assert_holds(read(tmp_path), TRAIN)
    save(tmp_path / "bob.csv", TRAIN[30:].assign(ay="high"))
    with pytest.raises(UnfadingError, match=r"bob\.csv, 'ay' in line 2 is 'high'"):
        read(tmp_path)


@pytest.mark.parametrize("names", [("day1", "day2"), ("ann", "bob")])
def test_names_are_not_labels_beside_a_column_that_could_be(tmp_path, names):
    frame = table(labels=(1, 2, 3))
    for name, rows in zip(names, (frame[:30], frame[30:]), strict=True):
        save(tmp_path / f"{name}.csv", rows.rename(columns={"label": "kind"}))
    with pytest.raises(UnfadingError, match=r"'kind'.*label="):
        read(tmp_path)
    assert_holds(read(tmp_path, label="kind"), frame)


@pytest.mark.parametrize("given", ["key.csv", "."])
def test_a_later_week_of_one_class(tmp_path, given):
    save(tmp_path / "key.csv", TRAIN[20:23][AXES])
    assert_holds(data := read(tmp_path / given, AXES), TRAIN[20:23])
    check_classes(data.spelt_like(CLASSES), list(CLASSES))
    with pytest.raises(UnfadingError, match="new class 'key', add --set labels_from=name"):
        check_classes(data.spelt_like(["cup"]), ["cup", "key"])
    check_classes(read(tmp_path / given, AXES, labels_from="name"), ["cup", "key"])


def test_a_test_set_that_is_also_in_the_whole_set_is_not_learned(tmp_path):
    save(tmp_path / "data.csv", TRAIN)
    save(tmp_path / "test.csv", TRAIN[::4])
    assert_holds(read(tmp_path), TRAIN.drop(TRAIN.index[::4]), TRAIN[::4])
    # With so few different rows, the two sets share them by chance.
    coarse = TRAIN.assign(ax=0, ay=0, az=TRAIN.az > 0).astype({"az": int})
    save(tmp_path / "data.csv", coarse)
    save(tmp_path / "test.csv", coarse[::4])
    assert_holds(read(tmp_path), coarse, coarse[::4])


@pytest.mark.parametrize("name", ["subject", "Participant ID", "user_id", "kfold"])
def test_subjects_and_folds_are_no_features(tmp_path, name):
    save(tmp_path / "data.csv", TRAIN.assign(**{name: np.arange(60) * 7 % 5}))
    assert_holds(data := read(tmp_path), TRAIN)
    assert any(line.startswith(f"Left out: '{name}'") for line in data.understood())
    assert name in read(tmp_path, keep_counters=True).columns
    save(tmp_path / "data.csv", TRAIN.assign(**{name: TRAIN.ax}))  # As a processor's `user` time.
    assert name in read(tmp_path).columns


@pytest.mark.parametrize(
    "names",
    [
        ("Train.CSV", "Test.CSV"),
        ("things_train.csv", "things_val.csv"),
        ("training_set/data.csv", "test_set/data.csv"),
        ("things.data", "things.test"),
        ("things.tra", "things.tes"),
    ],
)
def test_parts(tmp_path, names):
    save(tmp_path / names[0], TRAIN)
    save(tmp_path / names[1], TEST)
    assert_holds(read(tmp_path), TRAIN, TEST)


def test_validation_is_learned_from_beside_a_test_set_but_was_not_in_format_1(tmp_path):
    for name, frame in {"train": TRAIN, "val": VALID, "test": TEST, "train_old": TEST}.items():
        save(tmp_path / f"{name}.csv", frame)
    assert_holds(read(tmp_path), pandas.concat([TRAIN, VALID]), TEST)
    assert_holds(read(tmp_path, **FORMAT_1_READING), TRAIN, TEST)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("test", [TEST[AXES], TEST.assign(label=""), TEST.assign(label="?")])
def test_a_test_set_without_labels_is_passed_over(tmp_path, test, header):
    save(tmp_path / "train.csv", TRAIN, header=header)
    save(tmp_path / "test.csv", test, header=header)
    save(tmp_path / "sample_submission.csv", TEST[["label"]])
    assert_holds(data := read(tmp_path), TRAIN)
    assert "Passed over: test.csv (no labels)" in data.understood()


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "names",
    [
        ("{0}/X_{0}.txt", "{0}/y_{0}.txt"),
        ("{}X.csv", "{}Y.csv"),
        ("{}_features.csv", "{}_labels.csv"),
        ("{}.csv", "{}_labels.csv"),
        ("{}/data.csv", "{}/targets.csv"),
    ],
)
def test_labels_in_a_second_file(tmp_path, names, header):
    for part, frame in ("train", TRAIN), ("test", TEST):
        save(tmp_path / names[0].format(part), frame[AXES], header=header)
        save(tmp_path / names[1].format(part), frame.label, header=header)
        for axis in "xy":
            save(tmp_path / f"{part}/Signals/acc_{axis}_{part}.txt", frame[AXES], header=False)
        save(tmp_path / f"{part}/subject_{part}.txt", frame.ax > 0, header=False)
    (tmp_path / "activity_labels.txt").write_text("1 cup\n2 key\n3 pen\n")
    (tmp_path / "features.txt").write_text("1 ax\n2 ay\n3 az\n")
    assert_holds(read(tmp_path), TRAIN, TEST)


def test_a_second_file_is_found_beside_the_one_that_is_given(tmp_path):
    np.savetxt(tmp_path / "X_train.txt", X)
    np.save(tmp_path / "y_train.npy", Y)
    assert_holds(read(tmp_path / "X_train.txt"), TRAIN)


@pytest.mark.parametrize("given", ["data.csv", "."])
def test_a_tables_own_labels_come_first(tmp_path, given):
    save(tmp_path / "data.csv", TRAIN)
    (tmp_path / "labels.csv").write_text("cup\nkey\npen\n")
    assert_holds(read(tmp_path / given), TRAIN)


def test_only_the_test_set_has_its_labels_apart(tmp_path):
    for name, frame in {"train": TRAIN, "test": TEST[AXES], "test_labels": TEST.label}.items():
        save(tmp_path / f"{name}.csv", frame)
    assert_holds(read(tmp_path), TRAIN, TEST)


@pytest.mark.parametrize(
    ("pattern", "settings"),
    [("{}/{{}}.csv", {"labels_from": "name"}), ("{}_{{}}.csv", {"name_pattern": "_(.*)"})],
)
def test_people_are_not_taken_for_classes(tmp_path, pattern, settings):
    save_classes(tmp_path, pattern.format("ann"))
    save_classes(tmp_path, pattern.format("bob"), TEST)
    with pytest.raises(UnfadingError, match=f"--set {next(iter(settings))}="):
        read(tmp_path)
    assert_holds(read(tmp_path, **settings), pandas.concat([TRAIN, TEST]))


def test_numbered_names_are_classes_only_if_told(tmp_path):
    save_classes(tmp_path, "{}.csv", frame := table(labels=("gesture1", "gesture2")))
    with pytest.raises(UnfadingError, match="labels_from=name"):
        read(tmp_path)
    assert_holds(read(tmp_path, labels_from="name"), frame)


def test_a_second_file_is_matched_by_its_ids(tmp_path):
    save(tmp_path / "data.csv", TRAIN[AXES], index=True, index_label="id")
    save(tmp_path / "labels.csv", TRAIN.label[::-1], index=True, index_label="id")
    assert_holds(read(tmp_path), TRAIN)


def test_a_second_file_of_another_length(tmp_path):
    save(tmp_path / "X.csv", TRAIN[AXES])
    save(tmp_path / "y.csv", TRAIN.label[1:])
    with pytest.raises(UnfadingError, match=r"60 samples but .*y\.csv has 59"):
        read(tmp_path)


SHEETS = {
    "notes": ({"About": pandas.DataFrame({"Notes": ["By Ann"]}), "Data": TRAIN}, None),
    "a summary": ({"Data": TRAIN, "Summary": TRAIN.describe()}, None),
    "parts": ({"Train": TRAIN, "Test": TEST}, TEST),
    "classes": ({label: rows[AXES] for label, rows in TRAIN.groupby("label")}, None),
}


@pytest.mark.parametrize("kind", SHEETS)
def test_sheets_count_as_files(tmp_path, kind):
    sheets, tested = SHEETS[kind]
    with pandas.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    assert_holds(read(tmp_path / "book.xlsx"), TRAIN, tested)


@pytest.mark.parametrize(
    "names",
    [
        "X_train y_train X_test y_test",
        "train_images train_labels test_images test_labels",
        "trainX trainY testX testY",
        "Xtr ytr Xte yte",
        "train_set_x train_set_y test_set_x test_set_y",
        "x y x_val y_val",
    ],
)
@pytest.mark.parametrize("form", ["npz", "mat", "npy"])
def test_names_of_arrays(tmp_path, names, form):
    arrays = dict(zip(names.split(), (X, Y, X_TEST, Y_TEST), strict=True))
    if form == "npy":
        for name, array in arrays.items():
            np.save(tmp_path / name, array)
    elif form == "mat":
        savemat(tmp_path / "t.mat", arrays)
    else:
        np.savez(tmp_path / "t.npz", **arrays)
    assert_holds(read(tmp_path if form == "npy" else tmp_path / f"t.{form}"), TRAIN, TEST)


@pytest.mark.parametrize(
    "variables",
    [{"X": X.T, "y": Y.astype(object)}, {"set": {"fea": X, "gnd": Y}}, {"meas": X, "labels": Y}],
    ids=["samples last, and cells", "a structure", "any name"],
)
def test_matlabs_habits(tmp_path, variables):
    savemat(tmp_path / "t.mat", variables)
    assert_holds(read(tmp_path / "t.mat"), TRAIN)


def test_arrays_in_files_of_their_own(tmp_path):
    np.savez(new(tmp_path / "parts/train.npz"), X, Y)
    np.savez(tmp_path / "parts/test.npz", X_TEST, Y_TEST)
    assert_holds(read(tmp_path / "parts"), TRAIN, TEST)
    for label in CLASSES:
        np.save(new(tmp_path / f"classes/{label}.npy"), X[label == Y])
    assert_holds(read(tmp_path / "classes"), TRAIN)


def test_an_array_for_each_sample(tmp_path):
    images = np.random.default_rng(0).random((6, 8, 8))
    for number, image in enumerate(images):
        np.save(new(tmp_path / f"{CLASSES[number // 2]}/{number}.npy"), image)
    with pytest.raises(UnfadingError, match="rows_are_samples"):
        read(tmp_path)


def test_test_arrays_without_labels_are_passed_over():
    assert_holds(read({"x_train": X, "y_train": Y, "x_test": X_TEST}), TRAIN)


def test_channels_come_last(tmp_path):
    images = np.random.default_rng(0).random((2, 5, 6, 3))
    first = {"x": images.transpose(0, 3, 1, 2), "y": [0, 1]}
    assert np.array_equal(read(first).x, images)
    assert np.array_equal(read(first, **FORMAT_1_READING).x, first["x"])
    assert np.array_equal(read({"x": images, "y": [0, 1]}).x, images)
    savemat(tmp_path / "t.mat", {"X": np.moveaxis(images, 0, -1), "y": [[0], [1]]})
    assert np.array_equal(read(tmp_path / "t.mat").x, images)


@pytest.mark.parametrize(
    "names",
    [("traindata", "testdata"), ("datatraining", "datatest2"), ("Trainingsdaten", "Testdaten")],
)
def test_a_part_named_in_a_compound_word(tmp_path, names):
    save(tmp_path / f"{names[0]}.csv", TRAIN)
    save(tmp_path / f"{names[1]}.csv", TEST)
    assert_holds(read(tmp_path), TRAIN, TEST)


def test_a_header_above_the_index_of_pandas(tmp_path):
    save(tmp_path / "two.csv", TRAIN.set_index([TRAIN.index // 20, TRAIN.index % 20]), index=True)
    assert_holds(read(tmp_path / "two.csv"), TRAIN)
    shuffled = TRAIN.sample(frac=1, random_state=0)
    save(tmp_path / "set/X_train.csv", shuffled[AXES], index=True)
    save(tmp_path / "set/y_train.csv", shuffled.label, index=True)
    assert_holds(read(tmp_path / "set"), shuffled)
    save(tmp_path / "set/y_train.csv", TRAIN.label, index=True)
    with pytest.raises(UnfadingError, match="different orders"):
        read(tmp_path / "set")


def test_a_first_row_with_gaps_is_no_title(tmp_path):
    (tmp_path / "a.csv").write_text(",,1.5,cup\n" + TRAIN.to_csv(index=False, header=False))
    with pytest.raises(UnfadingError, match="'column 1' in line 1 is empty"):
        read(tmp_path / "a.csv")


HEADER, *LINES = TRAIN.to_csv(index=False).splitlines()


@pytest.mark.parametrize(
    "lines",
    [
        [f"12:03:{n:02}.250 -> {line}" for n, line in enumerate([HEADER, *LINES[:59]])]
        + LINES[59:],
        [HEADER, *LINES[:20], HEADER, *LINES[20:]],
        [line.replace(",", "\t\t" if n % 9 == 4 else "\t") for n, line in enumerate(LINES)],
        ["@relation a", *(f"@attribute {x} real" for x in AXES), "@attribute b {cup}", *LINES],
    ],
)
def test_logs(tmp_path, lines):
    (tmp_path / "a.log").write_text("\n".join(lines))
    assert_holds(read(tmp_path / "a.log"), TRAIN)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([f"ax:{x},ay:{y},az:{z}" for x, y, z in X], "a name before each value"),
        (["23,1.5,cup", *LINES], "first line if it was cut short"),
    ],
)
def test_logs_that_are_no_tables(tmp_path, lines, cause):
    (tmp_path / "a.log").write_text("\n".join(lines))
    with pytest.raises(UnfadingError, match=cause):
        read(tmp_path / "a.log")


@pytest.mark.parametrize(("name", "header"), [("sensor_time", True), ("hour", True), ("t", False)])
def test_an_uneven_clock_is_asked_about(tmp_path, name, header):
    clock = np.random.default_rng(0).exponential(20, 60).cumsum()
    save(tmp_path / "a.csv", TRAIN.assign(**{name: clock})[[name, *TRAIN]], header=header)
    with pytest.raises(UnfadingError, match="runs in order"):
        read(tmp_path / "a.csv")
    assert_holds(read(tmp_path / "a.csv", ignore="1"), TRAIN)


def test_other_clocks_and_counters_are_left_out(tmp_path):
    n = np.arange(60)
    more = {"Datum": 45000 + n**2 / 99, "elapsed": pandas.to_timedelta(n, "s"), "rownames": n}
    save(tmp_path / "a.csv", TRAIN.assign(**more))
    assert_holds(read(tmp_path / "a.csv"), TRAIN)


@pytest.mark.parametrize("name", ["label_encoded", "ActivityID", "activity_num"])
def test_the_labels_as_numbers_are_no_feature(name):
    frame = TRAIN.assign(**{name: TRAIN.index // 20}).rename(columns={"label": "activity"})
    assert_holds(read(frame, label="activity"), TRAIN)
    assert "legs" in read(TRAIN.assign(legs=TRAIN.index // 20)).columns


@pytest.mark.parametrize(
    ("name", "cells"),
    [("is_test", (0, 1)), ("is_train", (True, False)), ("Usage", ("Training", "PublicTest"))],
)
def test_a_column_that_marks_the_test_set(name, cells):
    frame = pandas.concat([TRAIN.assign(**{name: cells[0]}), TEST.assign(**{name: cells[1]})])
    assert_holds(read(frame), TRAIN, TEST)


def test_the_exports_of_recording_apps(tmp_path):
    for label, rows in TRAIN.groupby("label"):
        folder = tmp_path / f"{label}-2025-03-01_10-11-12"
        save(folder / "Raw Data.csv", rows[AXES])
        for name in "meta/device.csv", "Metadata.csv":
            new(folder / name).write_text("property,value\nversion,3\n")
        (folder / "Annotation.csv").touch()
    assert_holds(read(tmp_path), TRAIN)


def test_edge_impulses_json(tmp_path):
    for label, rows in TRAIN.groupby("label"):
        payload = {"sensors": [{"name": x} for x in AXES], "values": rows[AXES].to_numpy().tolist()}
        text = json.dumps({"protected": {"ver": "v1"}, "payload": payload})
        (tmp_path / f"{label}.3f9a.json").write_text(text)
    assert_holds(read(tmp_path), TRAIN)


def test_a_sheet_of_means_holds_no_samples(tmp_path):
    with pandas.ExcelWriter(tmp_path / "a.xlsx") as book:
        TRAIN.to_excel(book, sheet_name="Data")
        TRAIN.groupby("label").mean().to_excel(book, sheet_name="Summary")
    assert_holds(read(tmp_path / "a.xlsx"), TRAIN)


@pytest.mark.parametrize("pattern", ["day{}/log.csv", "2025-03-0{}/log.csv", "day{}.csv"])
def test_a_folder_of_one_classs_recordings(tmp_path, pattern):
    for day in 0, 1:
        save(tmp_path / "cup" / pattern.format(day + 1), TRAIN[10 * day : 10 * day + 10][AXES])
    data = read(tmp_path / "cup", columns=AXES).spelt_like(CLASSES)
    check_classes(data, list(CLASSES))
    assert_holds(data, TRAIN[:20])
    assert_holds(read(tmp_path / "cup", labels_from="folder"), TRAIN[:20])


def test_a_file_that_joins_the_others(tmp_path):
    for name, rows in ("all", TRAIN), ("ann", TRAIN[:25]), ("bob", TRAIN[25:]):
        save(tmp_path / f"{name}.csv", rows)
    assert_holds(read(tmp_path), TRAIN)


def test_a_frame_given_with_labels_keeps_its_features():
    n = np.arange(60)
    for more in (
        {"category_id": n % 4},
        {"class_1": n % 2, "class_2": 1 - n % 2},
        {"uptime": X[:, 0]},
    ):
        assert read((TRAIN[AXES].assign(**more), Y)).columns == (*AXES, *more)
    for frame in TRAIN, TRAIN[AXES].assign(class_id=n // 20), pandas.get_dummies(TRAIN):
        assert_holds(read((frame, Y)), TRAIN)


def test_a_later_weeks_clock_is_no_label(tmp_path):
    frame = TRAIN[:20].assign(t=np.arange(20) * 17 + 5)[["t", *AXES]]
    save(tmp_path / "cup.csv", frame, header=False)
    with pytest.raises(UnfadingError, match="'column 1' runs in order"):
        read(tmp_path / "cup.csv", columns=AXES)
    assert_holds(read(tmp_path / "cup.csv", columns=AXES, ignore="1"), TRAIN[:20])


def test_a_later_week_without_rows(tmp_path):
    save(tmp_path / "march.csv", TRAIN[:0])
    with pytest.raises(UnfadingError, match="has no rows"):
        read(tmp_path / "march.csv", columns=AXES)
