"""Making a VRT safe to open.

GDAL opens whatever a VRT names, with any of its drivers, and some of those fetch from the network.
So it never sees the file, but a copy that has only known parts, and in which each source is a local
file with its driver prescribed.
"""

import functools
import os
import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from wavecut.io.formats import PHOTO_DRIVERS, RASTER_DRIVERS, format_of

#: What gdalbuildvrt, gdal_translate, gdalwarp and gdal_pansharpen write, less all that names code, or
#: a file other than a source. GDAL ignores case, and takes an attribute and an element alike.
_KNOWN = """
    VRTDataset rasterXSize rasterYSize subClass SRS dataAxisToSRSAxisMapping coordinateEpoch GeoTransform
    GCPList Projection GCP Id Info Pixel Line X Y Z GCPZ Metadata domain MDI key MaskBand OverviewList
    VRTRasterBand dataType band blockXSize blockYSize Description UnitType Offset Scale NoDataValue
    HideNoDataValue ColorInterp ColorTable Entry c1 c2 c3 c4 CategoryNames Category
    SimpleSource ComplexSource AveragedSource KernelFilteredSource NoDataFromMaskSource name resampling
    relativeToVRT shared SourceBand SourceProperties SrcRect DstRect xOff yOff xSize ySize
    ScaleOffset ScaleRatio Exponent SrcMin SrcMax DstMin DstMax clip NODATA UseMaskBand LUT
    ColorTableComponent Kernel normalized Size Coefs MaskValueThreshold RemappedValue
    PixelFunctionType SourceTransferType SkipNonContributingSources BufferRadius
    ImageOffset PixelOffset LineOffset ByteOrder
    GDALWarpOptions WarpMemoryLimit ResampleAlg WorkingDataType Option Transformer ApproxTransformer
    MaxError BaseTransformer GenImgProjTransformer SrcGeoTransform SrcInvGeoTransform DstGeoTransform
    DstInvGeoTransform ReprojectTransformer ReprojectionTransformer SourceSRS TargetSRS Options
    SrcGCPTransformer GCPTransformer Order Reversed Refine SrcTPSTransformer TPSTransformer
    BandList BandMapping src dst SrcNoDataReal SrcNoDataImag DstNoDataReal DstNoDataImag
    SrcAlphaBand DstAlphaBand Cutline CutlineBlendDist
    PansharpeningOptions Algorithm AlgorithmOptions Weights NumThreads BitDepth SpatialExtentAdjustment
    PanchroBand SpectralBand dstBand
"""
_KNOWN_NAMES = frozenset(_KNOWN.lower().split())
_SOURCES = ("sourcefilename", "sourcedataset")
_FREE_TEXT = ("mdi", "description", "category")
#: No value depends on these. Metadata outside the two domains can name files.
_IDLE = ("overview", "histograms", "gdalrasterattributetable", "openoptions")
_DOMAINS = ("", "rpc")
#: GDAL itself stops at about this depth. Each level of the copy may repeat the next many times.
_DEEPEST, _LONGEST = 30, 2**26


class SafeVrt(NamedTuple):
    xml: str
    sources: dict[Path, str]  #: every file that it reads, with its format; "" for raw numbers


def safe_vrt(path: Path) -> SafeVrt:
    """A copy for GDAL to open, with nested VRTs written out in it."""
    sources: dict[Path, str] = {}

    @functools.cache
    def name_for_gdal(source: Path, depth: int, is_raw: bool) -> str:
        driver = sources[source] = "" if is_raw else format_of(source)
        if is_raw:
            return str(source)
        if driver == "VRT":
            return copy(source, depth + 1)
        if driver not in (*RASTER_DRIVERS, *PHOTO_DRIVERS) or "?" in str(source):
            raise ValueError(
                f"its source {source} is not read here: convert it with gdal_translate"
            )
        return f"vrt://{source}?if={driver}"

    def copy(vrt: Path, depth: int) -> str:
        if depth > _DEEPEST:
            raise ValueError("it is nested too deeply, or in itself")
        root, length = ElementTree.fromstring(vrt.read_bytes()), 0
        for element in root.iter():
            element[:] = [child for child in element if not _is_idle(child)]
            _check(element)
            for child in element:
                if child.tag.lower() in _SOURCES:
                    is_raw = _attribute(element, "subclass") == "vrtrawrasterband"
                    is_raw &= element.tag.lower() == "vrtrasterband"
                    child.text = name_for_gdal(_local_file(child, vrt, is_raw), depth, is_raw)
                    child.attrib, child[:] = {"relativeToVRT": "0"}, []
                    if (length := length + len(child.text)) > _LONGEST:
                        raise ValueError("it has too many sources")
        return ElementTree.tostring(root, encoding="unicode")

    return SafeVrt(copy(path, 0), sources)


def _attribute(element: ElementTree.Element, name: str) -> str:
    return next((text.lower() for key, text in element.items() if key.lower() == name), "")


def _is_idle(element: ElementTree.Element) -> bool:
    tag = element.tag.lower()
    if tag == "metadata":
        is_plain = all(child.tag.lower() == "mdi" for child in element)
        return not (is_plain and _attribute(element, "domain") in _DOMAINS)
    return tag in _IDLE or (tag == "pixelfunctionlanguage" and element.text == "C")


def _check(element: ElementTree.Element) -> None:
    tag = element.tag.lower()
    is_formula = tag == "pixelfunctionarguments" and _attribute(element, "expression")
    if is_formula or tag in ("pixelfunctioncode", "pixelfunctionlanguage"):
        raise ValueError(
            "it names code to run, which is never done: convert it with gdal_translate"
        )
    if tag == "pixelfunctionarguments":  # The constants of GDAL's own functions, under any name.
        names = [key for key in element.attrib if key.lower() in _SOURCES]
    else:
        names = [*element.attrib, *([] if tag in _SOURCES else [element.tag])]
    for name in names:
        if name.lower() not in _KNOWN_NAMES:
            raise ValueError(f"its {name} is not read here: convert it with gdal_translate")
    texts = [*element.attrib.values(), element.tail]
    for text in texts if tag in (*_FREE_TEXT, *_SOURCES) else [*texts, element.text]:
        if re.search(r"://|[/\\]vsi", text or "", re.IGNORECASE):
            raise ValueError(f"its {element.tag} names an address, and only local files are read")


def _local_file(source: ElementTree.Element, vrt: Path, is_raw: bool) -> Path:
    name = (source.text or "").strip()
    is_relative = _attribute(source, "relativetovrt") == "1"
    path = (vrt.resolve().parent if is_relative else Path.cwd()) / name
    # On Windows, merely looking for a file on another machine's share would contact that machine.
    is_remote = path.drive.startswith("\\\\") and path.drive != vrt.resolve().drive
    if is_remote or str(path).startswith("/vsi") or not os.path.isfile(path):  # noqa: PTH113
        raise ValueError(f"its source {name} is not a local file, and only local files are read")
    # Any file at all would pass for raw numbers, and so end up in the results.
    if is_raw and not path.resolve().is_relative_to(vrt.resolve().parent):
        raise ValueError(f"its raw source {name} must lie in its folder")
    return path
