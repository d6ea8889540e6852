"""Probe a `StateFutureBackend` on `pointmass`, and write a run folder."""

import argparse
import sys

import wamprobe

from .adapter import LinearStateBackend, StateFutureAdapter


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", metavar="FILE.py:CLASS", help="default: the wiring check")
    parser.add_argument("--output", default="runs/custom-adapter", metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace the run that is there")
    parser.add_argument("--contexts", type=int, default=8)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--horizon", type=int, default=4)
    options = parser.parse_args(arguments)
    try:
        adapter = StateFutureAdapter(options.backend)
        record = wamprobe.evaluate(
            adapter,
            task=f"pointmass,horizon={options.horizon}",
            contexts=options.contexts,
            seed=options.seed,
            output=options.output,
            overwrite=options.overwrite,
        )
    except wamprobe.UsageError as error:
        print(f"Error: {error}", file=sys.stderr)
        return error.exit_status
    except wamprobe.ModelError as error:
        print(f"{error.traceback_text}Error: {error}", file=sys.stderr)
        return error.exit_status
    print(f"{wamprobe.format_run(record)}\n\nSaved in {record.path}")
    if type(adapter.backend) is LinearStateBackend:
        print("LinearStateBackend is a wiring check, not evidence about any model.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
