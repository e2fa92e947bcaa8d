"""Files as users have them, in and out, checked with the libraries that they use."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import tifffile
from astropy.io import fits
from astropy.wcs import WCS, Sip
from common import gaussian, observe, read_result, tessera
from conftest import AS_READ, GROUND, QUICK, assert_same_bits, photo, refused, restore, write_raster
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import GCPTransformer
from scipy.ndimage import center_of_mass
from scipy.signal import convolve2d

pytestmark = pytest.mark.filterwarnings("ignore")
SMOOTH = ("--prior", "gaussian", "--draws", 2, "--burn-in", 0)


def test_the_same_scene_gives_the_same_pixels_in_every_format():
    scene = (photo(70)[0, :53] * 65535).astype("u2")
    np.save("plain.npy", scene)
    with open("other.npy", "wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(scene.astype(">f8")), version=(3, 0))
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("deep/er/name", data=scene[None, None], compression="gzip")
    fits.writeto("odd[1].fits", scene)
    fits.writeto("a.fits.gz", scene)
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(scene)]).writeto("a.fits.fz")
    Image.fromarray(scene).save("a.png")
    tifffile.imwrite("big.tif", scene, bigtiff=True, byteorder=">", compression="zlib")
    tifffile.imwrite("a.ome.tif", scene)
    write_raster("geo.tif", scene[None], **GROUND)
    rasterio.shutil.copy("geo.tif", "cog.tif", driver="COG")
    rasterio.shutil.copy("big.tif", "a.zarr", driver="Zarr")
    names = sorted(path.name for path in Path().iterdir())
    options = [*SMOOTH, "--psf", "gaussian:1", "--tile", 24]
    expected = restore("plain.npy", *options)
    for number, name in enumerate(names):
        assert_same_bits(expected, restore(name, *options, ranks=1 + number % 3))


def test_channels_palettes_alpha_and_jpeg():
    colour = (photo(40, "RGB") * 255).astype("u1")
    last = colour.transpose(1, 2, 0)
    np.testing.assert_allclose(restore(last, *AS_READ)["mean"], colour, atol=0.2)
    Image.fromarray(last).quantize(32).save("palette.png")
    Image.fromarray(last).save("a.jpg")
    for name, tolerance in (("palette.png", 0.2), ("a.jpg", 3)):
        decoded = np.asarray(Image.open(name).convert("RGB")).transpose(2, 0, 1)
        np.testing.assert_allclose(restore(name, *AS_READ)["mean"], decoded, atol=tolerance)
    alpha = np.full((40, 40, 1), 255, "u1")
    alpha[5:9, 20:22] = 0
    Image.fromarray(np.dstack([last, alpha])).save("alpha.png")
    lost = restore("alpha.png", *AS_READ)["flags"] & 1
    np.testing.assert_array_equal(lost, np.broadcast_to(alpha[..., 0] == 0, colour.shape))


def test_fits_scaling_blanks_and_compressed_nan():
    values = np.tile(np.array([0, 40000, 65535, 7], "u2"), (12, 3))
    hdu = fits.PrimaryHDU(values)
    hdu.header["BLANK"] = 7 - 32768
    hdu.writeto("in.fits")
    result = restore("in.fits", *AS_READ, output="out.fits")
    np.testing.assert_array_equal(result["flags"][0] & 1, values == 7)
    with fits.open("out.fits") as file:
        assert [hdu.name for hdu in file] == ["MEAN", "STD", "LOWER", "UPPER", "RESIDUAL", "FLAGS"]
        assert not {"BZERO", "BSCALE", "BLANK"} & set(file[0].header)
        np.testing.assert_allclose(file["MEAN"].data[values != 7], values[values != 7], atol=0.5)
    sky = np.random.default_rng(0).normal(100, 1, (30, 30)).astype("f4")
    sky[10, 20] = np.nan
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(sky)]).writeto("rice.fits")
    result = restore("rice.fits", "--prior", "gaussian:0.2", "--draws", 100)
    assert np.argwhere(result["flags"][0]).tolist() == [[10, 20]]
    assert abs(result["mean"] - 100).max() < 5
    assert result["std"][0, 10, 20] > 1.3 * np.median(result["std"])


def test_fits_extensions_and_their_noise_maps():
    sky = np.random.default_rng(0).normal(0, 2, (40, 40)).astype("f4")
    primary = fits.PrimaryHDU()
    primary.header["TELESCOP"] = "Mine"
    parts = [("DQ", 0 * sky), ("SCI", sky), ("WHT", 0.25 + 0 * sky)]
    fits.HDUList([primary, *(fits.ImageHDU(pixels, name=name) for name, pixels in parts)]).writeto(
        "in.fits"
    )
    result = restore("in.fits", *SMOOTH, output="out.fits")
    assert "SCI" in result["log"] and "WHT" in result["log"]
    assert result["noise_estimate"]["deviation"] == [2]
    assert fits.getheader("out.fits")["TELESCOP"] == "Mine"
    np.testing.assert_allclose(restore("in.fits", "--hdu", "wht", *AS_READ)["mean"], 0.25, atol=0.1)
    assert "1 DQ, 2 SCI, 3 WHT" in refused("restore", "in.fits", "--hdu", "ERR", "-o", "x.h5")


def star_at(shape, row, col):
    rows, cols = np.indices(shape)
    return 1000 * np.exp(-((rows - row) ** 2 + (cols - col) ** 2) / 8).astype("f4")


@pytest.mark.parametrize("factor", [2, 3])
def test_a_star_keeps_its_sky_position(factor):
    wcs = WCS(naxis=2)
    wcs.wcs.ctype = ["RA---TAN-SIP", "DEC--TAN-SIP"]
    wcs.wcs.crval, wcs.wcs.crpix = [150, 2], [-20, 90]
    wcs.wcs.cd = np.array([[-2, 1], [1, 2]]) * 1e-4
    a, b = np.zeros((2, 4, 4))
    a[2, 0], a[1, 2], b[0, 2] = 1e-4, 1e-6, -2e-4
    wcs.sip = Sip(a, b, None, None, wcs.wcs.crpix)
    header = wcs.to_header(relax=True)
    header["OBJECT"] = "O'Neil / a name so long that it has to be continued on another card, and on"
    fits.writeto("in.fits", star_at((70, 80), 41.3, 30.6), header)
    restore("in.fits", *AS_READ, "--region", "15,25,33,31", "--upsample", factor, output="out.fits")
    mean, new = fits.getdata("out.fits", header=True)
    assert mean.shape == (31 * factor, 33 * factor) and new["OBJECT"] == header["OBJECT"]
    # Inside a reading's pixel two draws are mostly noise, which would move the centre.
    evened = np.kron(mean.reshape(31, factor, 33, factor).mean((1, 3)), np.ones((factor, factor)))
    sky = WCS(new).all_pix2world([center_of_mass(evened)[::-1]], 0)
    np.testing.assert_allclose(wcs.all_world2pix(sky, 0, tolerance=1e-7), [[30.6, 41.3]], atol=0.01)


def test_a_source_keeps_its_ground_position_and_the_scene_its_bounds():
    star = star_at((65, 67), 41.3, 30.6)[None]
    write_raster("in.tif", star, **GROUND)
    restore("in.tif", *AS_READ, "--upsample", 4, output="whole.tif")
    with rasterio.open("whole.tif") as out, rasterio.open("in.tif") as original:
        assert out.shape == (260, 268) and out.crs == original.crs
        np.testing.assert_allclose(out.bounds, original.bounds)
    points = [
        GroundControlPoint(r, c, *GROUND["transform"] * (c, r)) for r in (0, 65) for c in (0, 67)
    ]
    write_raster("points.tif", star, gcps=points, crs=GROUND["crs"])
    for name in ("in.tif", "points.tif"):
        restore(name, *AS_READ, "--region", "10,20,40,40", "--upsample", 2, output="part.tif")
        with rasterio.open("part.tif") as out:
            locate = GCPTransformer(out.gcps[0]).xy if out.gcps[0] else out.xy
            ground = locate(*center_of_mass(out.read(1)))
        np.testing.assert_allclose(~GROUND["transform"] * ground, (31.1, 41.8), atol=0.03)
    assert Path("part.upper.tif").exists()


def test_nodata_is_tested_before_scaling_and_borders_stay_nodata():
    counts = np.full((1, 200, 300), 500, "u2")
    border = np.add.outer(np.arange(200), np.arange(300)) < 250
    counts[0, border] = counts[0, 150:153, 250:253] = 0
    write_raster("in.tif", counts, nodata=0, **GROUND)
    with rasterio.open("in.tif", "r+") as file:
        file.scales, file.offsets = [1e-4], [-0.1]
    restore("in.tif", "--noise", 1e-3, "--tile", 32, *QUICK, output="out.tif", ranks=2)
    with rasterio.open("out.tif") as out:
        mean = out.read(1, masked=True)
    np.testing.assert_array_equal(mean.mask, border)
    np.testing.assert_allclose(mean.compressed(), -0.05, atol=3e-3)


def test_microscopy_stacks_keep_pixel_size_and_channels():
    stack = np.arange(3 * 2, dtype="u2").reshape(3, 2, 1, 1) * 100 + np.zeros((12, 14), "u2")
    imagej = {
        "imagej": True,
        "resolution": (1 / 0.07,) * 2,
        "metadata": {"axes": "ZCYX", "unit": "um", "spacing": 0.3},
    }
    tifffile.imwrite("pages.tif", stack, **imagej)
    tifffile.imwrite("raw.tif", stack, truncate=True, byteorder=">", **imagej)
    for name in ("pages.tif", "raw.tif"):
        assert "between planes" in restore(name, *AS_READ, "--upsample", 2, output="out.tif")["log"]
        with tifffile.TiffFile("out.tif") as out:
            np.testing.assert_allclose(out.asarray().mean((2, 3)), stack[..., 0, 0], atol=0.1)
            assert (out.imagej_metadata["unit"], out.imagej_metadata["spacing"]) == ("um", 0.3)
            assert 1 / out.pages[0].resolution[0] == pytest.approx(0.035)
    ome = {
        "axes": "CZYX",
        "PhysicalSizeX": 0.2,
        "PhysicalSizeY": 0.2,
        "Channel": {"Name": ["<a>", "b&"]},
    }
    tifffile.imwrite(
        "in.ome.tif", stack.transpose(1, 0, 2, 3), metadata=ome, photometric="minisblack"
    )
    restore("in.ome.tif", *AS_READ, "--plane", 2, "--upsample", 2, output="out.ome.tif")
    with tifffile.TiffFile("out.ome.tif") as out:
        np.testing.assert_allclose(out.asarray().mean((1, 2)), [400, 500], atol=0.1)
        pixels = tifffile.xml2dict(out.ome_metadata)["OME"]["Image"]["Pixels"]
    assert pixels["PhysicalSizeX"] == 0.1
    assert [channel["Name"] for channel in pixels["Channel"]] == ["<a>", "b&"]


@pytest.mark.parametrize(
    "psf",
    [
        np.arange(1, 17).reshape(4, 4),
        np.arange(1, 21).reshape(5, 4),
        [[0, 9, 0], [0, 9, 0], [0, 9, 6]],
    ],
)
def test_a_point_stays_where_it_is_under_one_row_convention(psf):
    psf = np.array(psf, "u1")
    image = np.zeros((24, 24))
    top, left = 9 - psf.shape[0] // 2, 14 - psf.shape[1] // 2
    image[top : top + psf.shape[0], left : left + psf.shape[1]] = 100.0 * psf / psf.sum()
    mask = np.zeros((24, 24), "u1")
    mask[2, 3] = image[2, 3] = 255
    fits.writeto("in.fits", image)
    Image.fromarray(psf).save("psf.png")
    Image.fromarray(mask).save("mask.png")
    mean = restore(
        "in.fits",
        "--psf",
        "psf.png",
        "--mask",
        "mask.png",
        "--noise",
        0.1,
        "--prior",
        "tv:0.1",
        "--method",
        "admm",
    )["mean"][0]
    assert np.unravel_index(mean.argmax(), mean.shape) == (9, 14) and mean.max() > 80


def test_a_psf_is_trimmed_normalised_and_reported():
    image = photo(40)
    small = np.pad(gaussian(0.5), ((0, 0), (1, 0)))[:, :5]
    np.save("small.npy", small)
    np.save("wide.npy", 1000 * np.pad(small, 125))
    a, b = (
        restore(image, *SMOOTH, "--noise", 0.01, "--psf", name)
        for name in ("small.npy", "wide.npy")
    )
    np.testing.assert_allclose(a["mean"], b["mean"], atol=1e-4)
    assert (
        "255 x 255, sum 999" in b["log"]
        and "centroid (+1.00," in b["log"]
        and "using 5 x 5" in b["log"]
    )
    np.save("corner.npy", np.fft.ifftshift(gaussian(1)))
    assert "fftshift" in restore(image, *SMOOTH, "--psf", "corner.npy")["log"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# saved by numpy\n0.000e+00 1.5e+00 0\n2  4  1\n0 1 0\n", "ascii"),
        ('PSF,,\r\n0,"1.5",0\r\n2,4,1\r\n0,1,0\r\n,,\r\n', "utf-8-sig"),
        ("0;1,5;0\n2;4;1\n0;1;0", "ascii"),
        ("0\t1.5\t0\r\n2\t4\t1\r\n0\t1\t0\r\n", "utf-16"),
    ],
)
def test_a_psf_may_be_a_text_table(text, encoding):
    Path("psf.csv").write_bytes(text.encode(encoding))
    np.save("psf.npy", [[0, 1.5, 0], [2, 4, 1], [0, 1, 0]])
    assert_same_bits(
        *(restore(photo(24), *SMOOTH, "--psf", name) for name in ("psf.csv", "psf.npy"))
    )


def test_the_restoration_is_blind_to_units():
    image = observe(photo(128), gaussian(1)).observed
    options = [*QUICK, "--psf", "gaussian:1", "--precision", "float32"]
    plain = restore(image, *options)
    for scale, shift in ((1e-18, 0), (1e5, 0), (6e4, -3e4), (1, 100)):
        result = restore(image * scale + shift, *options)
        for name in ("mean", "upper"):
            np.testing.assert_allclose((result[name] - shift) / scale, plain[name], atol=1e-3)


def test_noise_maps_of_each_kind_agree():
    deviation = np.linspace(0.01, 0.1, 32) * np.ones((32, 1))
    results = []
    for option, power in (("--noise", 1), ("--variance", 2), ("--weight", -2)):
        np.save("map.npy", deviation**power)
        results.append(
            restore(photo(32), "--prior", "gaussian:10", "--draws", 100, option, "map.npy")
        )
        np.testing.assert_allclose(results[-1]["mean"], results[0]["mean"], atol=1e-4)
    assert results[0]["std"][0, :, 0].mean() == pytest.approx(0.01, rel=0.1)


def test_stored_settings_repeat_the_run():
    np.save('a "b".npy', convolve2d(photo(60)[0], gaussian(1), "valid"))
    first = restore(
        'a "b".npy', *QUICK, "--psf", "moffat:2,3", "--region", "1,2,30,40", "--seed", 5
    )
    tessera("export", "out.h5", "-o", "settings.toml")
    tessera("restore", "--config", "settings.toml", "-o", "again.h5")
    assert_same_bits(first, read_result("again.h5"))


def test_a_config_file_as_an_editor_saves_it():
    settings = """[restore]  # Mine
        noise = 2e-2
        psf = 'gaussian:1'
        region = [
            2, 3,  # X, Y
            16, 12,
        ]
        keep_draws = true
    """
    Path("c.toml").write_text(settings, "utf-8-sig", newline="\r\n")
    typed = ["--noise", "0.02", "--psf", "gaussian:1", "--region", "2,3,16,12", "--keep-draws"]
    from_file = restore(photo(24), *QUICK, "--config", "c.toml")
    assert_same_bits(from_file, restore(photo(24), *QUICK, *typed), ["mean", "draws"])


def test_a_folder_of_inputs_skips_those_done():
    Path("in").mkdir()
    np.save("in/a.npy", photo(24))
    options = ["restore", "in", "-o", "out", "--format", "fits", *SMOOTH]
    tessera(*options)
    np.save("in/b.npy", photo(32))
    log = tessera(*options, ranks=2)
    assert "Skipping in/a.npy" in log and fits.getdata("out/b.fits").shape == (32, 32)


def test_nothing_of_an_earlier_result_stays_beside_a_new_one():
    restore(photo(24), *SMOOTH, output="out.npy")
    assert Path("out.lower.npy").exists() and Path("out.trace.nc").exists()
    restore(photo(32), "--method", "admm", "--sweeps", 2, output="out.npy")
    assert not [*Path().glob("out.*.npy"), *Path().glob("*.nc")]
    for name in ("new.std.npy", "new.regions.csv"):
        Path(name).write_text("the user's own")
    restore(photo(32), "--method", "admm", "--sweeps", 2, output="new.npy")
    assert Path("new.std.npy").exists() and Path("new.regions.csv").exists()


def test_an_interrupted_export_is_finished_by_the_same_command():
    whole = restore(photo(24), *SMOOTH, output="out.fits")
    Path("out.fits").rename("out.fits.partial")
    tessera("restore", "in.npy", *SMOOTH, "-o", "out.fits")
    np.testing.assert_array_equal(fits.getdata("out.fits", "UPPER"), whole["upper"][0])
    assert not list(Path().glob("*.partial"))


def test_a_png_states_its_scale_and_previews_show_fits_upright():
    image = np.linspace(0, 70_000, 24)[:, None] * np.ones(20)
    fits.writeto("in.fits", image)
    result = restore("in.fits", *AS_READ[2:], "--prior", "gaussian:1e-9", output="out.png")
    assert "70000 as white; 0 values are clipped" in result["log"]
    np.testing.assert_allclose(Image.open("out.png"), image / 70_000 * 255, atol=1)
    preview = np.asarray(Image.open("out.preview.png"))
    assert preview[0, 0, 0] == 255 and preview[-1, 0, 0] == 0


def test_pixels_past_two_to_the_31_are_found():
    sparse = np.lib.format.open_memmap("huge.npy", "w+", "u1", (70_000, 70_000))
    sparse[-9:, -7:] = corner = np.arange(63).reshape(9, 7)
    sparse.flush()
    result = restore("huge.npy", "--region", "69993,69991,7,9", *AS_READ)
    np.testing.assert_allclose(result["mean"][0], corner, atol=0.1)


def test_a_result_over_four_gigabytes_becomes_a_bigtiff():
    if shutil.disk_usage(".").free < 10e9:
        pytest.skip("it needs 10 GB of free disk")
    with h5py.File("huge.h5", "w") as file:
        file.attrs.update(kind="result", format_version=1, metadata="{}")
        file.create_dataset("mean", (1, 33_000, 33_000), "f4", chunks=(1, 128, 2048))[0, -1, -1] = 7
    tessera("export", "huge.h5", "-o", "huge.tif")
    with tifffile.TiffFile("huge.tif") as file:
        assert file.is_bigtiff
    with rasterio.open("huge.tif") as file:
        assert file.read(1, window=((32_999, 33_000), (32_998, 33_000))).tolist() == [[0, 7]]
    Path("huge.tif").unlink()


def test_real_edge_cases(data):
    assert restore(data / "astro/testimage_3x3_nan.fits", *QUICK, "--noise", 1)["flags"].sum() >= 1
    assert np.isfinite(
        restore(data / "astro/test_multiextension_hdu0empty.fits", *QUICK, "--noise", 1)["mean"]
    ).all()
    assert "every pixel" in refused("restore", data / "geo/all-nodata.tif", "-o", "x.h5")
    for name in ("rotated.tif", "float_raster_with_nodata.tif"):
        restore(data / "geo" / name, *QUICK, output="out.tif")
        with rasterio.open("out.tif") as out, rasterio.open(data / "geo" / name) as original:
            assert out.transform == original.transform
