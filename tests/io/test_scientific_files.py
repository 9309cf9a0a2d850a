"""What microscopes' and maps' TIFF files mean, in the library, the command and tiles."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scenes import read_mask, shadow_scene

import typicalcut as tc
from typicalcut.cli.main import main

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SCENE = shadow_scene(0)[0]
GREYS = np.stack([shadow_scene(seed)[0][..., 0] for seed in range(5)])
DISC = np.hypot(*(np.indices((30, 40)) - 15)) < 9
RAMP, NONE = np.arange(256, dtype=np.uint16) * 256, np.zeros(256, np.uint16)
TABLES = {
    "green": [NONE, RAMP, NONE],
    "grey": [RAMP] * 3,
    "inverted": [RAMP[::-1]] * 3,
    "hot": [
        (np.arange(256) * 3 - start).clip(0, 255).astype("u2") * 256 for start in (0, 255, 510)
    ],
}
UTM = [
    (33550, "d", 3, (10, 20, 0)),
    (33922, "d", 6, (0, 0, 0, 500_000, 4_000_000, 0)),
    (34735, "H", 16, (1, 1, 0, 3, 1024, 0, 1, 1, 3072, 0, 1, 32633, 3076, 0, 1, 9001)),
]


def run(line):
    return main(line.split())


def table(name):
    with Path(name).open(newline="") as file:
        return list(csv.DictReader(file))


def opened(name, **options):
    """The image, once it is known that tiles read the same."""
    whole = tc.open_image(name, **options)
    try:
        lazy = tc.open_image(name, tiled=True, **options)
    except ModuleNotFoundError:  # without the large extra
        return whole
    assert not isinstance(lazy.pixels, np.ndarray) and lazy.pixels.dtype == whole.pixels.dtype
    assert_array_equal(np.asarray(lazy.pixels), whole.pixels, strict=True)
    assert_array_equal(lazy.pixels[..., 1:3], whole.pixels[..., 1:3])
    if whole.mask is not None:
        assert_array_equal(np.asarray(lazy.mask), whole.mask)
    for fact in ("axes", "spacing", "unit", "transform", "crs", "channel_names"):
        assert getattr(lazy, fact) == getattr(whole, fact)
    return whole


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("imagej", [False, True])
def test_a_display_table_is_not_data(name, imagej):
    values = np.where(DISC, 255, 0).astype(np.uint8)
    options = {"photometric": "palette", "colormap": np.array(TABLES[name]), "imagej": imagej}
    tifffile.imwrite("a.tif", values, **options)
    assert_array_equal(opened("a.tif").pixels, values, strict=True)
    assert_array_equal(read_mask("a.tif"), DISC)


@pytest.mark.parametrize("colors", [3, 16, 256])
def test_a_real_palette_is_its_colours(colors):
    for picture in (SCENE, SCENE // 8 + 100):
        reduced = Image.fromarray(picture).quantize(colors)
        reduced.save("a.tif")
        assert_array_equal(opened("a.tif").pixels, reduced.convert("RGB"))


def test_imagejs_inverted_grey_keeps_its_values():
    values = np.where(DISC, 200, 20).astype(np.uint16)
    description = "ImageJ=1.53t\nmin=20.0\nmax=200.0\n"
    tifffile.imwrite("a.tif", values, photometric=0, description=description, metadata=None)
    assert_array_equal(opened("a.tif").pixels, values)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "LAB", "RGBA", "LA", "1"])
def test_tiles_read_every_colour_model_as_memory_does(mode):
    picture = Image.fromarray(SCENE).convert(mode)
    picture.save("a.tif")
    assert opened("a.tif").axes == ("YX" if mode in ("LA", "1") else "YXC")
    if mode == "RGBA":
        picture.putalpha(Image.fromarray(GREYS[0] // 99))
        picture.save("a.tif")
        assert opened("a.tif").pixels.shape[-1] == 4


def test_a_palette_in_any_order_gives_the_mask_that_it_shows():
    picture = Image.fromarray((~DISC).astype(np.uint8))
    picture.putpalette([255, 255, 255, 0, 0, 0])
    picture.save("a.tif")
    assert_array_equal(read_mask("a.tif"), DISC)


@pytest.mark.parametrize(("codec", "switch"), [("jpeg2000", "reversible"), ("webp", "lossless")])
def test_labels_are_read_only_if_the_codec_lost_nothing(codec, switch):
    colors = np.where(DISC[..., None], np.uint8([255, 0, 0]), np.uint8(0))
    tifffile.imwrite("a.tif", colors, compression=codec, compressionargs={switch: True})
    assert_array_equal(tc.read_labels("a.tif"), DISC)
    tifffile.imwrite(
        "a.tif", colors, compression=codec, compressionargs={switch: False, "level": 50}
    )
    with pytest.raises(ValueError, match="changes the values"):
        tc.read_labels("a.tif")


def save_wells(name, sizes=(0.5, 0.25, 2)):
    with tifffile.TiffWriter(name, ome=True) as tiff:
        for grey, size in zip(GREYS, sizes, strict=False):
            tiff.write(grey, metadata={"PhysicalSizeY": size, "PhysicalSizeX": size})


def test_every_image_of_a_file_is_its_own_input(capsys):
    save_wells("wells.ome.tif")
    for read in (tc.open_image, tc.read_image, tc.segment, tc.read_labels):
        with pytest.raises(ValueError, match=r"holds 3 images; choose one with .*index"):
            read("wells.ome.tif")
    with pytest.raises(ValueError, match="from 0 to 2"):
        tc.open_image("wells.ome.tif", index=3)
    assert opened("wells.ome.tif", index=1).spacing == (0.25, 0.25)
    for _ in range(2):
        assert run("segment wells.ome.tif -o out --model paper") == 0
    assert "skipped 3" in capsys.readouterr().out
    rows = {row["file"]: row["result"] for row in table("out/summary.csv")}
    assert rows == {f"wells.ome.tif[{k}]": f"wells.ome-{k}.labels.tif" for k in range(3)}
    for k in range(3):
        assert_array_equal(
            tc.read_labels(f"out/wells.ome-{k}.labels.tif"),
            tc.segment(GREYS[k], model="paper").labels,
        )


@pytest.mark.parametrize("metadata", [{}, None])
def test_scenes_of_other_sizes_are_not_taken_for_thumbnails(metadata):
    scenes = [GREYS[0], GREYS[1, ::2, ::2], GREYS[2, :40]]
    for scene in scenes:
        tifffile.imwrite("a.tif", scene, append=True, metadata=metadata)
    for index, scene in enumerate(scenes):
        assert_array_equal(opened("a.tif", index=index).pixels, scene)


@pytest.mark.parametrize("metadata", [{}, None])
@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("sides", [(16, 64), (64, 32, 16)])
def test_thumbnails_and_pyramid_levels_are_not_images(metadata, flag, sides):
    with tifffile.TiffWriter("a.tif") as tiff:
        for side in sides:
            level = np.asarray(Image.fromarray(SCENE).resize((side, side)))
            tiff.write(level, subfiletype=flag * (side < 64), metadata=metadata)
    assert_array_equal(opened("a.tif").pixels, SCENE)


def test_an_ome_pyramid_is_its_finest_level():
    with tifffile.TiffWriter("a.ome.tif") as tiff:
        tiff.write(SCENE, subifds=1, tile=(32, 32))
        tiff.write(SCENE[::2, ::2], subfiletype=1, tile=(32, 32))
        tiff.write(SCENE[:9], metadata={"Name": "label image"})
    assert_array_equal(opened("a.ome.tif").pixels, SCENE)


@pytest.mark.parametrize("metadata", [{}, None])
def test_three_pages_are_a_stack_and_stage_positions_are_not(metadata):
    for page in GREYS[:3]:
        tifffile.imwrite("a.tif", page, append=True, metadata=metadata)
    assert opened("a.tif").axes == "ZYX"
    tifffile.imwrite("b.tif", GREYS, metadata={"axes": "PYX"})
    assert_array_equal(opened("b.tif", index=3).pixels, GREYS[3])


def test_a_truncated_stack_of_one_page_is_an_error():
    tifffile.imwrite("a.tif", GREYS, imagej=True, truncate=True, metadata={"axes": "ZYX"})
    assert_array_equal(opened("a.tif").pixels, GREYS)
    os.truncate("a.tif", GREYS.nbytes // 2)
    with pytest.raises(ValueError, match="truncated: it claims 5 slices"):
        tc.read_image("a.tif")


def test_a_time_lapse_with_named_channels_from_file_to_table():
    pixels = np.stack([GREYS[:3], 255 - GREYS[2:]], axis=1)
    metadata = {"axes": "TCYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    metadata |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite("a.ome.tif", pixels, metadata=metadata)
    assert opened("a.ome.tif").channel_names == ("DAPI", "GFP")
    assert run("segment a.ome.tif -o out --channels GFP --csv --boundaries --mean-colors") == 0
    expected = tc.segment(pixels[:, 1], axes="TYX")
    assert_array_equal(tc.read_labels("out/a.ome.labels.tif"), expected.labels)
    for kind in ("labels", "overlay", "boundaries", "mean-colors"):
        written = tc.open_image(f"out/a.ome.{kind}.tif")
        assert (written.axes[:3], written.spacing, written.unit) == ("TYX", (0.5, 0.5), "um")
    rows = table("out/a.ome.segments.csv")
    assert len(rows) == expected.n_segments and "centroid_z" not in rows[0]
    last = expected.labels[2] == int(rows[-1]["label"])
    assert rows[-1]["frame"] == "2"
    assert_allclose(float(rows[-1]["mean_0"]), GREYS[2][last].mean(), rtol=1e-6)


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_is_a_time_lapse(suffix):
    first, *others = map(Image.fromarray, GREYS)
    first.save(f"a.{suffix}", save_all=True, append_images=others, lossless=True)
    assert tc.open_image(f"a.{suffix}").axes == "TYX"
    assert_array_equal(tc.read_image(f"a.{suffix}"), GREYS)


def test_each_file_of_an_ome_set_gives_only_its_own_image():
    images = "".join(
        f'<Image ID="Image:{k}" Name="{k}"><Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="64" '
        f'SizeY="64" SizeZ="1" SizeC="1" SizeT="1" PhysicalSizeX="{k + 1}" PhysicalSizeY="1">'
        f'<TiffData><UUID FileName="{k}.ome.tif">urn:uuid:{k}</UUID></TiffData></Pixels></Image>'
        for k in range(2)
    )
    for k in range(2):
        description = f'<?xml version="1.0"?><OME UUID="urn:uuid:{k}">{images}</OME>'
        tifffile.imwrite(f"{k}.ome.tif", GREYS[k], description=description, metadata=None)
    for k in range(2):
        assert_array_equal(opened(f"{k}.ome.tif").pixels, GREYS[k])
        assert tc.read_spacing(f"{k}.ome.tif") == (1, k + 1)


def test_labels_of_a_turned_picture_line_up_with_it():
    options = {"resolution": (4, 2), "metadata": {"unit": "um"}, "extratags": [(274, "H", 1, 6)]}
    tifffile.imwrite("a.tif", GREYS[0, :40], imagej=True, **options)
    assert run("segment a.tif -o out") == 0
    labels, expected = tc.open_image("out/a.labels.tif"), tc.segment("a.tif")
    assert labels.spacing == expected.image.spacing == (0.25, 0.5)
    assert_array_equal(labels.pixels, expected.labels)


def test_the_command_names_axes_that_a_file_lacks_or_has_wrong(capsys):
    np.save("a.npy", GREYS[:3])
    tifffile.imwrite("b.tif", GREYS[:3], imagej=True, metadata={"axes": "ZYX"})
    assert run("segment a.npy -o out") == 1
    assert "--axes CYX, --axes ZYX or --axes TYX" in capsys.readouterr().err
    assert run("segment a.npy b.tif -o out --axes cyx") == 0
    expected = tc.segment(np.moveaxis(GREYS[:3], 0, -1)).labels
    for name in "ab":
        assert_array_equal(tc.read_labels(f"out/{name}.labels.png"), expected)


def test_labels_keep_a_known_unit_and_an_unknown_one_stays_unknown():
    for unit, kept in {"nm": ((0.25, 0.25), "um"), "cubit": ((250, 250), None)}.items():
        options = {"resolution": (0.004, 0.004), "metadata": {"unit": unit}}
        tifffile.imwrite(f"{unit}.tif", GREYS[0], imagej=True, **options)
        tc.write_labels("labels.tif", tc.segment(f"{unit}.tif"))
        written = tc.open_image("labels.tif")
        assert (written.spacing, written.unit) == kept
    assert run("segment nm.tif -o out") == 0
    assert tc.read_spacing("out/nm.labels.tif") == (0.25, 0.25)
    assert Path("out/nm.overlay.png").exists()


@pytest.mark.parametrize("nodata", [-9999, np.nan, -3.4028234663852886e38])
def test_nodata_is_a_mask_and_labels_stay_on_the_map(nodata):
    pixels = GREYS[0].astype(np.float32)
    pixels[:12] = nodata
    tifffile.imwrite("a.tif", pixels, extratags=[*UTM, (42113, "s", 0, repr(nodata))])
    assert not opened("a.tif").mask[:12].any()
    assert run("segment a.tif -o out --csv") == 0
    labels = tc.open_image("out/a.labels.tif")
    expected = tc.segment(GREYS[0], mask=np.indices(pixels.shape)[0] >= 12, spacing=(2, 1))
    assert_array_equal(labels.pixels, expected.labels)
    assert (labels.crs, labels.spacing, labels.unit) == ("EPSG:32633", (20, 10), "m")
    assert labels.transform == (10, 0, 500_000, 0, -20, 4_000_000)


def test_pure_red_is_data_where_black_is_not():
    pixels = np.where(DISC[..., None], np.uint8([255, 0, 0]), np.uint8(0))
    tifffile.imwrite("a.tif", pixels, extratags=[(42113, "s", 0, "0")])
    assert_array_equal(opened("a.tif").mask, DISC)


@pytest.mark.parametrize("crs", ["EPSG:4326", "+proj=laea +lat_0=51 +lon_0=9 +ellps=GRS80"])
@pytest.mark.parametrize("place", ["Area", "Point"])
def test_gdal_agrees(crs, place):
    rasterio = pytest.importorskip("rasterio", reason="needs rasterio")
    transform, valid = rasterio.Affine(0.1, 0.02, 9, 0.02, -0.1, 51), GREYS[0] > 99
    options = {"height": 64, "width": 64, "count": 3, "dtype": "uint8", "tiled": True}
    with rasterio.open("a.tif", "w", crs=crs, transform=transform, **options) as file:
        file.write(np.moveaxis(SCENE, -1, 0))
        file.write_mask(valid)
        file.descriptions = "red", "green", "blue"
        file.update_tags(AREA_OR_POINT=place)
        file.build_overviews([2, 4])
    image = opened("a.tif")
    assert_array_equal(image.mask, valid)
    assert_allclose(image.transform, transform[:6])
    assert image.channel_names == ("red", "green", "blue")
    assert run("segment a.tif -o out --model photo") == 0
    with rasterio.open("a.tif") as given, rasterio.open("out/a.labels.tif") as labels:
        assert (labels.crs, labels.transform) == (given.crs, given.transform)
        assert_array_equal(labels.read(1) > 0, valid)


def test_files_that_the_release_got_wrong(shared_data):
    def fault(name, **options):
        return opened(shared_data / "faults" / name, **options)

    assert read_mask(shared_data / "faults/imagej_mask.tif").sum() == 316
    for name in ("imagej_inverted_16.tif", "imagej_green.tif"):
        assert (fault(name).axes, np.unique(fault(name).pixels).tolist()) == ("YX", [20, 200])
    assert fault("imagej_two_channels.tif").pixels.shape == (48, 64, 2)
    assert fault("imagej_calibrated.tif").spacing == (0.25, 0.25)
    assert fault("field_time.tif").axes == "TYX"
    assert fault("five_wells.ome.tif", index=4).shape == (40, 50)
    assert fault("thumbnail_first.tif").shape == (256, 256)
    assert (~fault("geo_nodata.tif").mask).sum() == 12 * 128
    with pytest.raises(ValueError, match="claims 6 slices"):
        fault("truncated_stack.tif")
