"""What the studies share: their command line, and how their pictures are laid out and saved."""

import argparse
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure


def run(study, generate, description, **csv_options):
    """Run a study on generated rows or on a file, and save the figures that it yields by name."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("path", nargs="?", type=Path, help="the real data (default: generated rows)")
    parser.add_argument("--pictures", type=Path, default="build/studies", help="default: %(default)s")
    arguments = parser.parse_args()

    table = generate()
    if arguments.path:
        try:
            expected, table = table.columns, pd.read_csv(arguments.path, **csv_options)
        except (OSError, ValueError) as error:
            parser.error(f"cannot read {arguments.path}: {error}")
        if expected[-1] not in table:
            parser.error(f"{arguments.path} is not this study's data: it has no column {expected[-1]!r}")

    arguments.pictures.mkdir(parents=True, exist_ok=True)
    for name, figure in study(table):
        figure.savefig(arguments.pictures / f"{name}.png", dpi=80)
    print(f"\nThe pictures are in {arguments.pictures}.")


def panels(count, height=4.4, **options):
    """A figure, and a row of axes in it."""
    figure = Figure(figsize=(12, height), layout="constrained")
    return figure, figure.subplots(1, count, **options)


def split(table, train_share):
    train = table.sample(frac=train_share, random_state=0)
    return train, table.drop(train.index)
