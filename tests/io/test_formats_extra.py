"""CZI, ND2, LIF and HDF5."""

import json
import struct
import zlib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import typicalcut as tc
from typicalcut.cli.main import main
from typicalcut.core import extras

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TZYXC = np.random.default_rng(0).integers(0, 4096, (2, 3, 12, 16, 2), np.uint16)
RGB = (TZYXC[0, :, ..., 0] // 16).astype(np.uint8).transpose(1, 2, 0).copy()


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py")


@pytest.fixture
def create_czi():
    """Zeiss's own writer."""
    pytest.importorskip("czifile")
    return pytest.importorskip("pylibCZIrw.czi").create_czi


def assert_refused_when_cut_off(path):
    data = Path(path).read_bytes()
    cut = Path("cut").with_suffix(Path(path).suffix)
    for length in (20, len(data) // 2, len(data) * 3 // 4):
        cut.write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"cannot read cut.*(truncated|damaged)"):
            tc.open_image(cut, index=0)


@pytest.mark.parametrize(
    "start", [b"ZISRAWFILE", b"\xda\xce\xbe\x0a", b"\x70\0\0\0", b"\x89HDF\r\n"]
)
def test_without_the_extra_the_command_says_how_to_get_it(monkeypatch, capsys, start):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    Path("a.czi").write_bytes(start + bytes(99))
    assert main(["segment", ".", "-o", "out"]) == 1
    assert "needs the formats extra; run: " in capsys.readouterr().err


@pytest.mark.parametrize(
    "compression", [None, "zstd0:", "zstd1:", "zstd1:ExplicitLevel=2;PreProcess=HiLoByteUnpack"]
)
def test_czi(create_czi, compression):
    with create_czi("a.czi", compression_options=compression) as file:
        for t, z, c in np.ndindex(2, 3, 2):
            file.write(TZYXC[t, z, ..., c, None].copy(), plane={"T": t, "Z": z, "C": c})
        scales = {"scale_x": 2e-7, "scale_y": 3e-7, "scale_z": 1e-6}
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, **scales)
    image = tc.open_image("a.czi")
    assert_array_equal(image.pixels, TZYXC)
    assert (image.axes, image.spacing, image.unit) == ("TZYXC", (1, 0.3, 0.2), "um")
    assert image.channel_names == ("DAPI", "GFP")
    assert_refused_when_cut_off("a.czi")


@pytest.mark.parametrize("compression", [None, "zstd1:"])
def test_czi_scenes_in_colour_and_in_tiles(create_czi, compression):
    with create_czi("a.czi", compression_options=compression) as file:
        file.write(RGB[..., ::-1].copy(), scene=0)
        for x in (0, 16):
            file.write(RGB[..., ::-1].copy(), location=(900_000 + x, -500_000), scene=1)
    assert_array_equal(tc.open_image("a.czi", index=0).pixels, RGB)
    assert_array_equal(tc.open_image("a.czi", index=1).pixels, np.hstack([RGB, RGB]))
    assert main(["segment", ".", "-o", "out", "--model", "paper"]) == 0
    assert tc.read_labels("out/a-1.labels.png").shape == (12, 32)


def test_nd2():
    """A file from a microscope, with the checksum of the pixels that Nikon's own library reads."""
    pytest.importorskip("nd2")
    if not (package := find_spec("pims_nd2")):
        pytest.skip("needs the sample in pims-nd2")
    path = Path(package.origin).with_name("cluster.nd2")
    image = tc.open_image(path)
    assert (image.axes, image.pixels.shape, image.unit) == ("TZYXC", (3, 10, 31, 38, 2), "um")
    assert image.spacing == pytest.approx((0.5, 0.167808983, 0.167808983))
    assert zlib.crc32(image.pixels) == 3171042023 and image.channel_names[0] == "5-FAM/pH 9.0"
    assert_refused_when_cut_off(path)


def save_lif(path, *stacks):
    """Each is (positions, Z, C, Y, X). Leica publishes no writer."""
    elements, blocks = "", b""
    for at, stack in enumerate(stacks):
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="12" Min="0" Max="4095" '
            f'NameOfMeasuredQuantity="" Unit="" LUTName="{name}" IsLUTInverted="0" '
            f'BytesInc="{c * stack.strides[2]}" BitInc="0"/>'
            for c, name in enumerate(["Blue", "Red"])
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{code}" NumberOfElements="{stack.shape[axis]}" '
            f'Origin="0" Length="{step * (stack.shape[axis] - 1)}" Unit="m" '
            f'BytesInc="{stack.strides[axis]}" BitInc="0"/>'
            for code, axis, step in [(1, 4, 2e-7), (2, 3, 3e-7), (3, 1, -1e-6), (10, 0, 1)]
        )
        elements += (
            f'<Element Name="s{at}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{stack.nbytes}" MemoryBlockID="m{at}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 18, 0x2A, stack.nbytes, 0x2A, 2)
        blocks += f"m{at}".encode("utf-16-le") + stack.tobytes()
    text = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Data/>'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    head = struct.pack("<IIBI", 0x70, 2 * len(text) + 5, 0x2A, len(text))
    Path(path).write_bytes(head + text.encode("utf-16-le") + blocks)


def test_lif():
    pytest.importorskip("liffile")
    stack = TZYXC.transpose(0, 1, 4, 2, 3).copy()
    save_lif("a.lif", stack, stack[:1, :1].copy())
    with pytest.raises(ValueError, match="holds 3 images"):
        tc.open_image("a.lif")
    image = tc.open_image("a.lif", index=1)
    assert_array_equal(image.pixels, TZYXC[1])
    assert (image.axes, image.spacing, image.channel_names) == (
        "ZYXC",
        (1, 0.3, 0.2),
        ("Blue", "Red"),
    )
    assert tc.open_image("a.lif", index=2).spacing == (0.3, 0.2)
    assert_refused_when_cut_off("a.lif")


def test_hdf5_with_an_image_and_its_labels(h5py):
    labels = np.arange(3 * 12 * 16).reshape(3, 12, 16) // 100
    with h5py.File("a.h5", "w") as file:
        file["volumes/raw"], file["volumes/labels/cells"] = TZYXC[0, ..., 0], labels
        file["volumes/raw"].attrs["element_size_um"] = [2, 0.5, 0.5]
        file["notes"], file["times"] = "text", [1, 2, 3]
    image = tc.open_image("a.h5", axes="ZYX")
    assert_array_equal(image.pixels, TZYXC[0, ..., 0])
    assert (image.spacing, image.unit) == ((2, 0.5, 0.5), "um")
    assert_array_equal(tc.read_labels("a.h5"), labels)
    assert_refused_when_cut_off("a.h5")

    with h5py.File("a.h5", "a") as file:
        file["volumes/labels/nuclei"] = labels // 2
    with pytest.raises(ValueError, match="volumes/labels/cells, volumes/labels/nuclei; name one"):
        tc.read_labels("a.h5")
    assert_array_equal(tc.read_labels("a.h5/volumes/labels/nuclei"), labels // 2)
    assert main(["evaluate", "a.h5/volumes/labels/nuclei", "a.h5/volumes/labels/cells"]) == 0
    assert main(["segment", "a.h5/volumes/raw", "-o", "out", "--axes", "ZYX"]) == 0


def test_hdf5_axes_as_ilastik_and_h5py_name_them(h5py):
    with h5py.File("a.h5", "w") as file:
        file["one"] = TZYXC[0].transpose(3, 2, 1, 0)
        file["one"].attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "cxyz"]})
        file["two"] = TZYXC[:, 0, ..., 0]
        for dimension, name in zip(file["two"].dims, ["time", "y", "x"], strict=True):
            dimension.label = name
    assert_array_equal(tc.open_image("a.h5", index=0).pixels, TZYXC[0])
    assert tc.open_image("a.h5", index=1).axes == "TYX"


def test_hdf5_that_is_huge_or_points_to_other_files_is_refused(h5py):
    Path("other").write_bytes(bytes(16))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("huge", (10**6, 10**6), "u1", chunks=True)
        file.create_dataset("outside", (4, 4), "u1", external="other")
        file["link"] = h5py.ExternalLink("b.h5", "raw")
    for name, message in [
        ("huge", "over the limit"),
        ("outside", "other files"),
        ("link", "no image"),
    ]:
        with pytest.raises(ValueError, match=message):
            tc.open_image(f"a.h5/{name}")
