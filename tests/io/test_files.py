"""Reading pictures as people have them, and labels that survive a round trip."""

import os
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from scipy.io import savemat

from typicalcut.core.saving import write_whole
from typicalcut.io import raster
from typicalcut.io.images import open_image, read_image
from typicalcut.io.labels import read_labellings, read_labels, write_labels


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def save(path, pixels, **options):
    if path.suffix == ".npy":
        np.save(path, pixels)
    else:
        Image.fromarray(pixels).save(path, lossless=True, exact=True, **options)
    return path


@pytest.mark.parametrize("suffix", ["png", "PNG", "tif", "webp", "bmp", "ppm", "jp2", "npy"])
def test_lossless_formats_give_back_rgb(tmp_path, suffix):
    pixels = noise(40, 50, 3)
    image = read_image(str(save(tmp_path / f"café au lait.{suffix}", pixels)))
    assert_array_equal(image, pixels, strict=True)
    assert image.flags.writeable


def test_contents_decide_the_format_not_the_name(tmp_path):
    pixels = noise(4, 5, 3)
    assert_array_equal(read_image(save(tmp_path / "a.png", pixels, format="TIFF")), pixels)
    assert_array_equal(read_image(save(tmp_path / "a.tif", pixels, format="PNG")), pixels)


def test_16_bit_colour_png_keeps_its_depth(tmp_path):
    pixels = noise(4, 5, 3, dtype=np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    assert_array_equal(read_image(tmp_path / "a.png"), pixels, strict=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    pixels = noise(8, 12, 3)
    upright = Image.fromarray(read_image(save(tmp_path / f"plain.{suffix}", pixels)))
    upright.getexif()[0x0112] = orientation
    path = save(tmp_path / f"turned.{suffix}", pixels, exif=exif)
    assert_array_equal(read_image(path), np.asarray(ImageOps.exif_transpose(upright)))


def test_damaged_exif_does_not_spoil_the_picture(tmp_path):
    path = save(tmp_path / "a.jpg", noise(8, 12, 3), exif=b"Exif\0\0nonsense")
    assert read_image(path).shape == (8, 12, 3)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *[("CMYK", "jpg"), ("CMYK", "tif"), ("YCbCr", "tif"), ("LAB", "tif")],
        *[("P", "png"), ("P", "tif"), ("P", "gif"), ("P", "bmp")],
    ],
)
def test_other_colour_models_become_rgb(tmp_path, mode, suffix):
    colors = np.array([[[204, 51, 51], [51, 102, 153]]], np.uint8)
    pixels = colors.repeat(16, axis=0).repeat(16, axis=1)
    Image.fromarray(pixels).convert(mode).save(tmp_path / f"a.{suffix}")
    tolerance = {"P": 0, "LAB": 30}.get(mode, 3)  # TIFF's Lab has another white than sRGB
    assert_allclose(read_image(tmp_path / f"a.{suffix}").astype(int), pixels, atol=tolerance)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_colour_under_transparent_pixels_is_erased(tmp_path, suffix):
    pixels = noise(6, 8, 4) | 1
    pixels[:3, :, 3] = 0
    image = read_image(save(tmp_path / f"a.{suffix}", pixels))
    assert not image[:3].any()
    assert_array_equal(image[3:], pixels[3:])


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_uniform_alpha_is_dropped_and_transparent_grey_is_rgba(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    rgb, grey, opaque = noise(6, 8, 3), noise(6, 8) | 1, np.full((6, 8), 255, np.uint8)
    assert_array_equal(read_image(save(path, np.dstack([rgb, opaque]))), rgb)
    assert_array_equal(read_image(save(path, np.dstack([grey, opaque]))), grey)
    assert_array_equal(read_image(save(path, np.dstack([grey] * 2))), np.dstack([grey] * 4))


@pytest.mark.parametrize(
    ("axes", "shape", "options", "order", "channel_axis"),
    [
        ("ZYX", (3, 6, 7), {}, (0, 1, 2), None),
        ("ZYX", (6, 7, 3), {}, (0, 1, 2), None),
        ("CYX", (5, 6, 7), {}, (1, 2, 0), -1),
        ("CYX", (4, 6, 7), {"ome": True}, (1, 2, 0), -1),
        ("YXS", (6, 7, 5), {"planarconfig": "contig"}, (0, 1, 2), -1),
        ("SYX", (3, 6, 7), {"planarconfig": "separate", "photometric": "rgb"}, (1, 2, 0), -1),
        ("ZCYX", (5, 2, 6, 7), {"imagej": True}, (0, 2, 3, 1), -1),
        ("ZYXS", (5, 6, 7, 3), {"photometric": "rgb"}, (0, 1, 2, 3), -1),
        ("YX", (40, 50), {"tile": (16, 16), "compression": "lzw", "byteorder": ">"}, (0, 1), None),
    ],
)
def test_tiff_axes(tmp_path, axes, shape, options, order, channel_axis):
    pixels = noise(*shape, dtype=np.uint16)
    options = {"photometric": "minisblack", **options}
    tifffile.imwrite(tmp_path / "a.tif", pixels, metadata={"axes": axes}, **options)
    read = open_image(tmp_path / "a.tif")
    assert_array_equal(read.pixels, pixels.transpose(order), strict=True)
    assert ("C" in read.axes) == (channel_axis is not None)


def test_tiff_saved_page_by_page_is_a_stack_without_its_thumbnail(tmp_path):
    pixels = noise(3, 6, 8)
    for page in [*pixels, pixels[0, ::2, ::2]]:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    assert_array_equal(read_image(tmp_path / "a.tif"), pixels)


def test_time_series_of_volumes_keeps_its_axes(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 5, 6, 7), imagej=True, metadata={"axes": "TZYX"})
    assert open_image(tmp_path / "a.tif").axes == "TZYX"
    assert_array_equal(read_image(tmp_path / "a.tif"), noise(2, 5, 6, 7))


def test_white_is_high_whatever_the_tiff_stores(tmp_path):
    path, grey = tmp_path / "a.tif", noise(6, 8)
    tifffile.imwrite(path, grey, photometric="miniswhite")
    assert_array_equal(read_image(path), 255 - grey)
    tifffile.imwrite(path, grey > 99, photometric="miniswhite")
    assert_array_equal(read_image(path), np.where(grey > 99, 0, 255))
    Image.fromarray(grey > 99).save(path, compression="group4")
    assert_array_equal(read_image(path), np.where(grey > 99, 255, 0))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp", "bmp", "gif", "npy"])
@pytest.mark.parametrize("kept", [0.002, 0.1, 0.5, 0.97])
def test_truncated_files_name_the_cause(tmp_path, suffix, kept):
    path = save(tmp_path / f"cut.{suffix}", noise(64, 64, 3))
    os.truncate(path, int(path.stat().st_size * kept))
    with pytest.raises(ValueError, match=rf"cut\.{suffix}: .*truncated"):
        read_image(path)


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"compression": "zlib"}])
def test_part_of_a_stack_does_not_pass_for_all_of_it(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(6, 20, 20), metadata=None, **options)
    data = path.read_bytes()
    for length in range(8, len(data) - 50, 37):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match="truncated"):
            read_image(path)


def test_files_that_are_not_pictures(tmp_path, capfd):
    path = tmp_path / "a.png"
    with pytest.raises(FileNotFoundError):
        read_image(path)
    cut_png = imagecodecs.png_encode(noise(64, 64))[:2000]
    for contents, cause in [(b"", "empty"), (b"<html>", "not a PNG"), (cut_png, "truncated")]:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=cause):
            read_image(path)
    for array in [np.array([[{}]]), np.array([["a"]]), np.zeros(5), np.zeros((0, 5))]:
        with pytest.raises(ValueError, match="numbers"):
            read_image(save(tmp_path / "a.npy", array))
    assert capfd.readouterr().err == ""


def test_oversized_pictures_are_refused_from_the_header(tmp_path, monkeypatch):
    data = bytearray(imagecodecs.png_encode(noise(2, 2)))
    data[16:24] = struct.pack(">II", 50_000, 50_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    monkeypatch.setattr(raster, "MAX_BYTES", 99)
    for path in [
        tmp_path / "a.png",
        *(save(tmp_path / n, noise(10, 10)) for n in ["a.tif", "a.npy"]),
    ]:
        with pytest.raises(ValueError, match="limit"):
            read_image(path)


@pytest.mark.filterwarnings("error")
def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch):
    path = save(tmp_path / "a.png", noise(9, 9) > 99)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert read_image(path).shape == read_labels(path).shape == (9, 9)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_with_a_hole_is_refused_but_not_one_with_stray_bytes(tmp_path, progressive):
    path = save(tmp_path / "a.jpg", noise(64, 64, 3), progressive=progressive)
    data, pixels = path.read_bytes(), read_image(path)
    path.write_bytes(data[:-2] + b"stray bytes" * 9 + data[-2:])
    assert_array_equal(read_image(path), pixels)
    path.write_bytes(data[:-300] + data[-2:])
    with pytest.raises(ValueError, match="truncated or damaged"):
        read_image(path)


def test_what_a_tiff_lacks_is_not_filled_with_black(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(5, 16, 16), ome=True, metadata={"axes": "ZYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeZ="5"', 'SizeZ="9"'))
    with pytest.raises(ValueError, match="planes that it lists are missing"):
        read_image(path)
    tifffile.imwrite(path, noise(32, 32), tile=(16, 16), compression="zlib", metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["ImageLength"].overwrite(64)
    with pytest.raises(ValueError, match="fewer strips or tiles"):
        read_image(path)


def test_png_suite_matches_another_decoder(shared_data):
    paths = sorted((shared_data / "formats/png").glob("*.png"))
    assert paths
    for path in paths:
        expected = imagecodecs.png_decode(path.read_bytes())
        if expected.ndim == 3 and expected.shape[-1] in (2, 4):
            expected = expected[..., [0, 0, 0, 1]] if expected.shape[-1] == 2 else expected
            expected[expected[..., 3] == 0] = 0
        assert_array_equal(read_image(path), expected, err_msg=path.name)


def test_one_picture_in_many_tiff_encodings(shared_data):
    def read(encoding):
        return read_image(shared_data / f"formats/tiff/shapes_{encoding}.tif")

    expected = read("uncompressed")
    assert_array_equal(read("lzw"), expected)
    assert_array_equal(read("lzw_planar"), expected)
    assert_array_equal(read("tiled_multi")[0], expected)
    assert_allclose(read("lzw_12bps") / 4095 * 255, expected, atol=1)
    assert_allclose(read("lzw_predictor3") * 255, expected, atol=1)
    with Image.open(shared_data / "formats/tiff/shapes_lzw_palette.tif") as palette:
        assert_array_equal(read("lzw_palette"), palette.convert("RGB"))
    assert read("hyper").shape == (72, 128, 7)


@pytest.mark.parametrize(
    ("suffix", "shape", "highest"),
    [
        *[("png", (256, 256), 65_535), ("PNG", (1, 1), 1), ("tiff", (5, 3), 2**40)],
        *[(suffix, (280, 250), 70_000) for suffix in ["tif", "npy"]],
        *[
            (suffix, shape, 200)
            for suffix in ["tif", "npy"]
            for shape in [(3, 5, 6), (5, 6, 3), (1, 5, 6), (1, 1), (5, 1)]
        ],
    ],
)
def test_labels_survive_a_round_trip(tmp_path, suffix, shape, highest):
    labels = highest - np.arange(np.prod(shape)).reshape(shape)
    write_labels(tmp_path / f"a.{suffix}", labels)
    assert_array_equal(read_labels(tmp_path / f"a.{suffix}").astype(np.int64), labels, strict=True)


@pytest.mark.parametrize(
    ("name", "labels", "cause"),
    [
        ("a.png", [[70_000]], "65535"),
        ("a.png", [[-1]], "from -1"),
        ("a.png", np.ones((2, 2, 3), int), "volume"),
        ("a.jpg", [[1]], "keeps every value"),
        ("a.tif", [[0.5]], "whole numbers"),
        ("a.tif", [[np.inf]], "whole numbers"),
        ("a.tif", [1, 2], "axes"),
    ],
)
def test_labels_that_would_not_survive_are_refused(tmp_path, name, labels, cause):
    with pytest.raises(ValueError, match=cause):
        write_labels(tmp_path / name, labels)
    assert not list(tmp_path.iterdir())


def test_labels_from_colours(tmp_path):
    red, blue, black = (255, 0, 0), (0, 0, 255), (0, 0, 0)
    for colors, expected in [
        ([red, black, blue, red], [1, 0, 2, 1]),
        ([red, blue], [1, 2]),
        ([(7, 7, 7), (3, 3, 3)], [7, 3]),
    ]:
        path = save(tmp_path / "a.png", np.array([colors], np.uint8))
        assert read_labels(path).tolist() == [expected]


def test_labels_of_few_bits_keep_their_numbers(shared_data):
    for bits in [1, 2, 4]:
        assert read_labels(shared_data / f"formats/png/basn0g0{bits}.png").max() < 2**bits


@pytest.mark.parametrize("name", ["a.jpg", "a.webp", "a.tif"])
def test_lossy_labels_are_refused(tmp_path, name):
    Image.fromarray(noise(16, 16)).save(tmp_path / name, compression="jpeg")
    with pytest.raises(ValueError, match="changes the values"):
        read_labels(tmp_path / name)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    usual_mode = path.stat().st_mode
    with pytest.raises(TypeError):
        write_whole(path, "not bytes")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    write_whole(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode) == (b"new", usual_mode)


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_writing_respects_links_modes_and_special_files(tmp_path):
    path, link, pipe = (tmp_path / name for name in ("a", "link", "pipe"))
    path.touch(0o600)
    link.symlink_to(path)
    write_whole(link, b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (1, b"new", 0o600)
    os.mkfifo(pipe)
    with pytest.raises(OSError, match="Not an ordinary file"):
        write_whole(pipe, b"new")


@pytest.mark.parametrize("count", [1, 3])
def test_bsds_ground_truth(tmp_path, count):
    people = noise(count, 5, 7, dtype=np.uint16)
    cells = np.array([{"Boundaries": one > 9, "Segmentation": one} for one in people])
    savemat(tmp_path / "a.mat", {"groundTruth": cells, "picture": noise(5, 7)})
    assert_array_equal(read_labellings(tmp_path / "a.mat"), people)
    if count == 1:
        assert_array_equal(read_labels(tmp_path / "a.mat"), people[0])
    else:
        with pytest.raises(ValueError, match="holds 3 labellings"):
            read_labels(tmp_path / "a.mat")


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_the_only_image_in_a_mat_file(tmp_path, shape):
    savemat(tmp_path / "a.mat", {"L": noise(*shape) * 1.0, "count": 4, "note": "cells"})
    assert_array_equal(read_labels(tmp_path / "a.mat"), noise(*shape).astype("i4"), strict=True)


@pytest.mark.parametrize(
    ("variables", "spoil", "message"),
    [
        ({"a": np.eye(3), "b": np.eye(3)}, bytes, "any of a, b"),
        ({"count": 4}, bytes, "no label image"),
        ({"ucm2": np.eye(3) / 2}, bytes, "whole numbers"),
        ({"a": np.eye(3)}, lambda data: data[:-20], "truncated"),
        ({"a": np.eye(3)}, lambda data: b"", "truncated"),
        ({"a": np.eye(3)}, lambda data: data[:124] + b"\0\2IM", "-v7"),
        ({"a": {"b": 1}}, lambda data: data[:160] + b"\0\x20\0\0" * 2 + data[168:], "the limit"),
    ],
)
def test_bad_mat_files_are_named(tmp_path, variables, spoil, message):
    path = tmp_path / "bad.mat"
    savemat(path, variables)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=rf"bad\.mat.*{message}"):
        read_labellings(path)
