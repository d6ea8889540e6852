"""The pixel metrics beside their peers on one core (Linux), in frame pairs per second.

    pip install opencv-contrib-python-headless scikit-image torchmetrics Fast-SSIM
    python -m tests.benchmarks.pixel

Use an environment without another OpenCV build. A peer that is not installed is left out.
"""

import argparse
import contextlib
import os
import time

import numpy as np

from wamprobe.plugin import format_table
from wamprobe_metrics_pixel import psnr_and_global_ssim, ssim

OPENCV_SSIM, OPENCV_PSNR = "SSIM, OpenCV quality", "PSNR, OpenCV"
TORCHMETRICS_CUDA = "SSIM, torchmetrics on CUDA"
FAST_SSIM = "SSIM, Fast-SSIM (7×7 box)"
CORES = sorted(os.sched_getaffinity(0))
ALL_CORES = f"ssim on {len(CORES)} cores"
PIXELS = 32 * 256 * 256
"""Per side of one call: about what a chunk of contexts holds."""


def make_frames(size):
    """Textured frames and a noisy copy, so that no window can be skipped as equal."""
    rng = np.random.default_rng(0)
    x = rng.integers(256, size=(max(8, PIXELS // size**2), size, size, 3), dtype=np.uint8)
    return x, np.clip(x + rng.normal(0, 20, x.shape), 0, 255).astype(np.uint8)


def singly(function):
    return lambda x, y: [function(a, b) for a, b in zip(x, y, strict=True)]


def use_cores(cores):
    """Threads started from now on inherit this; Fast-SSIM has no other switch for its pool."""
    os.sched_setaffinity(0, cores)


def ssim_on_all_cores(x, y):
    use_cores(CORES)
    ssim(x, y)
    use_cores(CORES[:1])


def peers():
    """(function, how many frames it is given) by name; the slow ones get a few."""
    found = {}
    with contextlib.suppress(ImportError):
        import cv2

        cv2.setNumThreads(1)
        found[OPENCV_PSNR] = singly(cv2.PSNR), None
        if hasattr(cv2, "quality"):
            found[OPENCV_SSIM] = singly(cv2.quality.QualitySSIM_compute), 16
    with contextlib.suppress(ImportError):
        import fast_ssim

        found[FAST_SSIM] = singly(fast_ssim.ssim), None
    with contextlib.suppress(ImportError):
        from skimage.metrics import structural_similarity

        options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
        found["SSIM, scikit-image"] = singly(lambda a, b: structural_similarity(a, b, **options)), 2
    with contextlib.suppress(ImportError):
        import torch
        from torchmetrics.functional.image import structural_similarity_index_measure

        def torchmetrics(x, y, device="cpu"):
            a, b = (torch.from_numpy(f).to(device).permute(0, 3, 1, 2).float() for f in (x, y))
            return structural_similarity_index_measure(a, b, data_range=255.0).item()

        torch.set_num_threads(1)
        found["SSIM, torchmetrics"] = torchmetrics, 2
        if torch.cuda.is_available():
            found[TORCHMETRICS_CUDA] = lambda x, y: torchmetrics(x, y, "cuda"), None
    return found


def best_rates(entries, x, y, rounds):
    """Entries take turns, so that a busy spell of the machine favours none."""
    rates = dict.fromkeys(entries, 0.0)
    for _ in range(rounds):
        for name, (function, count) in entries.items():
            a, b = x[:count], y[:count]
            clock = time.perf_counter if name == ALL_CORES or "CUDA" in name else time.process_time
            for _ in range(2):  # The second call finds warm caches.
                start = clock()
                function(a, b)
                rates[name] = max(rates[name], len(a) / (clock() - start))
    return rates


def beside_opencv(folder):
    import cv2

    use_cores(CORES[:1])
    entries = {"ours": (psnr_and_global_ssim, None), "peer": (singly(cv2.PSNR), None)}
    rates = best_rates(entries, *make_frames(256), rounds=25)
    use_cores(CORES)
    yield (
        "psnr with global_ssim, over the rate of OpenCV's PSNR",
        f"{rates['ours'] / rates['peer']:.2f}×",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[256, 64])
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    use_cores(CORES[:1])
    # Freeing one large block makes glibc keep freed memory. Without it, OpenCV spends most of
    # its time on page faults and looks several times slower than it can be.
    np.empty(30 << 20, np.uint8)

    entries = {
        "ssim": (ssim, None),
        ALL_CORES: (ssim_on_all_cores, None),
        "psnr and global_ssim": (psnr_and_global_ssim, None),
        **peers(),
    }
    targets = [("ssim", OPENCV_SSIM, 4), ("psnr and global_ssim", OPENCV_PSNR, 0.6)]
    targets.append(("ssim", FAST_SSIM, 1))
    if TORCHMETRICS_CUDA in entries:
        entries["ssim on CUDA"] = lambda x, y: ssim(x, y, "cuda"), None
        targets.append(("ssim on CUDA", TORCHMETRICS_CUDA, 5))

    by_size = [best_rates(entries, *make_frames(size), options.rounds) for size in options.sizes]
    rows = [["pairs per second", *(f"{size}×{size}" for size in options.sizes), "target"]]
    rows += [[name, *(f"{rates[name]:,.0f}" for rates in by_size), ""] for name in entries]
    for ours, peer, target in targets:
        ratios = [f"{r[ours] / r[peer]:.2f}×" if peer in r else "no peer" for r in by_size]
        rows.append([f"{ours} / {peer}", *ratios, f"{target:.2g}× at 256×256"])
    print(format_table(rows))


if __name__ == "__main__":
    main()
