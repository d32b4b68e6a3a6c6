"""Times whole models in gohal and in ONNX Runtime, in turn, and prints a Markdown table.

Each folder holds model.onnx and test_data_set_0/input_K.pb. `gohal test` checks the answers.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import time
from pathlib import Path

import onnx
import onnxruntime

LEAST_RUNS = 7
LEAST_SECONDS = 0.4


def input_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("test_data_set_0/input_*.pb"))


def time_peer(folder: Path, threads: int) -> tuple[float, list[float]]:
    """Returns the milliseconds from opening the file to the first result, and of each later run."""
    feed = {t.name: onnx.numpy_helper.to_array(t) for t in map(onnx.load_tensor, input_files(folder))}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    marks = [time.perf_counter()]
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    while len(marks) <= 1 + LEAST_RUNS or marks[-1] - marks[1] < LEAST_SECONDS:
        session.run(None, feed)
        marks.append(time.perf_counter())
    first, *runs = [1e3 * (end - start) for start, end in itertools.pairwise(marks)]
    return first, runs


def one_round(gohal: str, folder: Path, threads: int) -> tuple[float, float, float, float]:
    first, runs = time_peer(folder, threads)
    command = [gohal, "bench", str(folder / "model.onnx"), "--json", "--device=cpu", f"--threads={threads}"]
    command += [f"--runs={len(runs)}", *[f"--input={path}" for path in input_files(folder)]]
    ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    theirs = statistics.median(runs)
    return ours["p50_ms"], theirs, theirs / ours["p50_ms"], first / ours["first_ms"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--gohal", default="bin/gohal")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| Model | gohal, ms | ONNX Runtime, ms | Speed-up | First result |\n|---|--:|--:|--:|--:|")
    ratios = []
    for folder in args.folders:
        rounds = [one_round(args.gohal, folder, args.threads) for _ in range(args.rounds)]
        ours, theirs, speedup, first = map(statistics.median, zip(*rounds))
        ratios.append((speedup, first))
        print(f"| {folder.name} | {ours:.3g} | {theirs:.3g} | {speedup:.2f}x | {first:.2f}x |", flush=True)
    speedup, first = map(statistics.geometric_mean, zip(*ratios))
    print(f"| Geometric mean | | | {speedup:.2f}x | {first:.2f}x |")


if __name__ == "__main__":
    main()
