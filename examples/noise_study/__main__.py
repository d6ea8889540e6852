"""python -m examples.noise_study: prints one row of a table for each kind of noise."""

import click
import numpy as np

import wamprobe

from .study import NOISES, SPREADS, trial


def outcomes(record: wamprobe.RunRecord) -> dict[str, float]:
    """What one run adds to each column."""
    found = {name: [finding["id"] for finding in record.findings(name)] for name in SPREADS}
    is_yes = {name: record.verdict(name)["accurate"].answer == "yes" for name in SPREADS}
    scores = {name: record.metric("energy_score", name).value for name in SPREADS}
    coverage = record.metric("coverage", "true-law").value
    return {
        "true law best": min(scores, key=scores.__getitem__) == "true-law",
        "coverage within 0.03": abs(coverage - 0.9) <= 0.03,
        "true law accurate": is_yes["true-law"],
        "true law has a finding": bool(found["true-law"]),
        "mean accurate": is_yes["exact-mean"],
        "mean has a finding": bool(found["exact-mean"]),
        "half named": "overconfident" in found["half"],
        "twice named": "underconfident" in found["twice"],
        "mean coverage": coverage,
    }


@click.command(context_settings={"show_default": True})
@click.option("--runs", type=click.IntRange(1), default=20, help="Seeds for each kind of noise.")
def main(runs: int) -> None:
    """Count how often the true law of a noisy walk wins, and a wrong spread is named."""
    for noise in NOISES:
        rows = [outcomes(trial(noise, seed)) for seed in range(runs)]
        means = (f"{key} {np.mean([row[key] for row in rows]):.3g}" for key in rows[0])
        click.echo(f"{noise}: {', '.join(means)}")


if __name__ == "__main__":
    main()
