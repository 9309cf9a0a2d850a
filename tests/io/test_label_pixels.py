"""Masks and labels as people save them give the objects of a clean file, or name the cause."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scenes import read_mask
from scipy.ndimage import gaussian_filter, label

import typicalcut as tc

Y, X = np.mgrid[:60, :90]
LABELS = sum(n * (np.hypot(Y - 30, X - 23 * n) < 7 + n) for n in (1, 2, 3)).astype(np.uint8)
MASK = LABELS > 0
BLACK, WHITE, RED, GREEN, BLUE = (0, 0, 0), (255, 255, 255), (255, 0, 0), (0, 255, 0), (0, 0, 255)


def read(path):
    labels = tc.read_labels(path)
    assert_array_equal(read_mask(path), labels != 0)
    return labels


def saved(path, pixels, palette=None, **options):
    picture = Image.fromarray(pixels)
    if palette is not None:
        picture.putpalette(np.ravel(palette).tolist())
    picture.save(path, **options)
    return path


def assert_same_objects(found, expected):
    assert_array_equal(found != 0, expected != 0)
    pairs = np.unique([found.ravel(), expected.ravel()], axis=1)
    assert pairs.shape[1] == len(np.unique(found)) == len(np.unique(expected))


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_the_order_of_a_palette_does_not_matter(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    assert_same_objects(read(saved(path, (~MASK).view("u1"), [WHITE, BLACK])), MASK)
    assert_same_objects(read(saved(path, (LABELS + 2) % 4, [RED, GREEN, BLACK, BLUE])), LABELS)
    assert_array_equal(read(saved(path, 3 - LABELS, [[v] * 3 for v in (9, 6, 3, 0)])), 3 * LABELS)


@pytest.mark.parametrize(
    "palette",
    [
        [BLACK, BLUE, RED, GREEN],
        [WHITE, BLUE, RED, GREEN],
        [WHITE, BLACK, RED, GREEN, BLUE],
        [[255 - value] * 3 for value in range(256)],
        [WHITE, RED, BLACK, BLACK],
    ],
    ids=["on black", "without black", "with spare colours", "inverted", "too short"],
)
def test_indices_that_are_labels_are_kept(tmp_path, palette):
    assert_array_equal(read(saved(tmp_path / "a.png", LABELS, palette)), LABELS)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("opacity", [255, 90])
@pytest.mark.parametrize("colors", [[BLACK] * 3, [WHITE] * 3, [RED, BLACK, BLUE]])
def test_shapes_on_a_transparent_layer(tmp_path, suffix, opacity, colors):
    layer = np.uint8([(*GREEN, 0), *((*color, opacity) for color in colors)])[LABELS]
    expected = LABELS if RED in colors else MASK
    assert_same_objects(read(saved(tmp_path / f"a.{suffix}", layer)), expected)


def test_black_under_the_shapes_is_background_beside_a_transparent_margin(tmp_path):
    layer = np.dstack([LABELS] * 3 + [255 * (abs(Y - 30) < 14).view("u1")])
    assert_array_equal(read(saved(tmp_path / "a.png", layer)), LABELS)


@pytest.mark.parametrize("clear", [0, 1])
def test_a_transparent_palette_entry_is_the_background(tmp_path, clear):
    indices = (MASK ^ clear).astype(np.uint8)
    path = saved(tmp_path / "a.png", indices, [BLACK, BLACK], transparency=clear)
    assert_same_objects(read(path), MASK)


def test_a_transparent_grey_is_the_background(tmp_path):
    path = saved(tmp_path / "a.png", 255 * (~MASK).view("u1"), transparency=255)
    assert_same_objects(read(path), MASK)


def test_an_empty_layer_has_no_objects(tmp_path):
    assert not read(saved(tmp_path / "a.png", np.tile(np.uint8([*WHITE, 0]), (5, 6, 1)))).any()


@pytest.mark.parametrize("sigma", [0.5, 1, 1.5])
@pytest.mark.parametrize(
    "dress",
    [
        lambda soft: soft,
        lambda soft: soft * np.uint16(257),
        lambda soft: np.dstack([soft, soft // 2, 0 * soft]),
        lambda soft: np.dstack([0 * soft] * 3 + [soft]),
    ],
    ids=["grey", "16 bits", "orange", "alpha"],
)
def test_a_mask_with_smoothed_edges_gives_its_objects(tmp_path, sigma, dress):
    found = read(saved(tmp_path / "a.png", dress(gaussian_filter(255 * MASK.view("u1"), sigma))))
    assert len(np.unique(found)) == 2 and label(found)[1] == 3
    assert np.count_nonzero((found > 0) != MASK) < 0.05 * MASK.sum()


@pytest.mark.parametrize(
    "pixels", [LABELS * 80, np.uint8([BLACK, RED, GREEN, BLUE])[LABELS]], ids=["grey", "colour"]
)
def test_smoothed_labels_are_refused(tmp_path, pixels):
    Image.fromarray(pixels).resize((131, 87), Image.Resampling.BILINEAR).save(tmp_path / "a.png")
    for reader in (tc.read_labels, read_mask):
        with pytest.raises(ValueError, match=r"a\.png.*edges are smoothed"):
            reader(tmp_path / "a.png")


def test_thin_labels_are_not_taken_for_smoothing(tmp_path):
    distance = np.hypot(Y - 30, X - 45)
    specks = np.zeros((60, 90), int)
    specks[20:23], specks[23:] = np.arange(1, 271).reshape(3, 90), 271
    for labels in [
        np.digitize(distance, [20, 21]) * 127,  # a trimap
        np.digitize(Y + X / 9, [20, 21, 22, 23, 24]),  # thin layers
        np.where(Y % 9 == 0, Y * 4, 0),  # strokes
        np.where((Y % 5 == 0) & (X % 5 == 0), Y * 90 + X, 0),  # points
        specks,
    ]:
        assert_array_equal(read(saved(tmp_path / "a.png", labels.astype(np.uint16))), labels)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, float])
@pytest.mark.parametrize(("suffix", "write"), [("npy", np.save), ("tif", tifffile.imwrite)])
def test_a_last_axis_of_one_is_dropped(tmp_path, dtype, suffix, write):
    write(tmp_path / f"a.{suffix}", MASK[..., None].astype(dtype))
    assert_array_equal(read(tmp_path / f"a.{suffix}"), MASK.astype(np.int32), strict=True)


@pytest.mark.parametrize("highest", [5, 100, 255, 1000, 65535])
def test_pnm_keeps_its_numbers(tmp_path, highest):
    path, values = tmp_path / "a.pgm", np.array([0, 2, 5])
    binary = values.astype("u1" if highest < 256 else ">u2").tobytes()
    for magic, body in [(b"P2", b"0 2 # note\n5\n"), (b"P5", binary)]:
        path.write_bytes(b"%s\n# 9 9\n3 1\n%d\n%s" % (magic, highest, body))
        assert read(path).tolist() == [[0, 2, 5]]
        assert_array_equal(tc.read_image(path), [values * (51 if highest == 5 else 1)])
        path.write_bytes(path.read_bytes()[:-2])
        with pytest.raises(ValueError, match="truncated"):
            tc.read_image(path)


def test_jpeg_2000_is_read_only_if_nothing_was_lost(tmp_path):
    path = tmp_path / "a.jp2"
    assert_array_equal(read(saved(path, LABELS * 80)), LABELS * 80)
    with pytest.raises(ValueError, match="lossy JPEG 2000"):
        read(saved(path, LABELS * 80, irreversible=True))
    with pytest.raises(ValueError, match="lossy compression"):
        read(saved(path, LABELS * 80, quality_layers=[10]))


@pytest.mark.parametrize(
    ("codec", "lossy"),
    [("jpegxl", {"distance": 2.0, "lossless": False}), ("jpegxr", {"level": 0.7})],
)
def test_loss_that_no_header_states_is_seen_in_the_pixels(tmp_path, codec, lossy):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, LABELS * 80, compression=codec)
    assert_array_equal(read(path), LABELS * 80)
    tifffile.imwrite(path, LABELS * 80, compression=codec, compressionargs=lossy)
    with pytest.raises(ValueError, match="lossy"):
        read(path)


def test_arrays_with_a_last_axis_of_one_serve_as_masks_and_labels(tmp_path):
    result = tc.segment(LABELS * 80, mask=MASK[..., None])
    assert_array_equal(result.labels > 0, MASK)
    tc.write_labels(tmp_path / "a.png", LABELS[..., None])
    assert_array_equal(read(tmp_path / "a.png"), LABELS)
    assert tc.metrics.compare(LABELS, LABELS[..., None]).covering == 1


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_a_picture_keeps_its_greys_under_a_table_for_display(tmp_path, suffix):
    path, greys, ramp = tmp_path / f"a.{suffix}", (X * 2 + 40).astype(np.uint8), np.arange(256)
    assert_array_equal(tc.read_image(saved(path, greys + (Y % 2).astype(np.uint8))), greys + Y % 2)
    for table in (np.outer(ramp, [0, 1, 0]), np.outer(255 - ramp, [1, 1, 1])):
        assert_array_equal(tc.read_image(saved(path, greys, table, optimize=False)), greys)
