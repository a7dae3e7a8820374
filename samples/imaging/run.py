"""Resizes, blurs and tone-maps a PNG or a raw NV12 camera frame, and saves a PNG."""

import argparse
from pathlib import Path

import aotc_runtime as rt
import imaging
import numpy as np
from PIL import Image


def load_nv12(k: imaging.Kernels, path: Path, width: int, height: int, pitch: int) -> rt.Texture:
    frame = k.device.tensor(np.fromfile(path, np.uint8))
    luma = frame.as_strided((height, width), (pitch, 1), 0)
    chroma = frame.as_strided(((height + 1) // 2, (width + 1) // 2, 2), (pitch, 2, 1), height * pitch)
    image: rt.Texture = k.device.empty_texture((height, width), "rgba8")
    k.from_nv12(luma, chroma, image)
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--nv12", type=int, nargs=3, metavar=("WIDTH", "HEIGHT", "PITCH"), help="PITCH is bytes in a row"
    )
    parser.add_argument("--scale", type=float, default=0.75)
    parser.add_argument("--radius", type=int, choices=(1, 2, 4), default=2)
    parser.add_argument("--exposure", type=float, default=3)
    parser.add_argument("--profile", help="hold the device to a phone's limits, as in android-2022")
    options = parser.parse_args()

    dev = rt.Device("vulkan", profile=options.profile)
    k = imaging.load(dev)
    if options.nv12:
        source = load_nv12(k, options.input, *options.nv12)
    else:
        with Image.open(options.input) as picture:
            source = dev.texture(np.asarray(picture.convert("RGBA")), format="rgba8")

    shape = [max(round(side * options.scale), 1) for side in source.shape]
    image, spare = (dev.empty_texture(shape, "rgba16f") for _ in range(2))
    result = dev.empty_texture(shape, "rgba8")
    k.resize(source, image)
    k.blur(image, (1, 0), spare, RADIUS=options.radius)
    k.blur(spare, (0, 1), image, RADIUS=options.radius)
    k.tone_map(image, options.exposure, result)
    Image.fromarray(result.numpy()).save(options.output)


if __name__ == "__main__":
    main()
