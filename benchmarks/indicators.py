"""The indicators of docs/accuracy.md on real traffic, beside a slow, plain computation of each.

TMAFLOW_DATA=FOLDER python benchmarks/indicators.py
"""

import sys
from pathlib import Path

import polars as pl
from inputs import real

import tmaflow

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from naive_indicators import compared

SETS = {"san_francisco": ("KSFO", "America/Los_Angeles"), "hong_kong": ("VHHH", "Asia/Hong_Kong")}


def main() -> None:
    for name, (code, zone) in SETS.items():
        reports = pl.read_parquet(real(f"tracks/{name}.parquet"))
        study = tmaflow.mine(reports, code)
        print(f"\n{name}\n\n| Indicator | Cases | tmaflow | Plain | Cases that agree |")
        print("|---|---|---|---|---|")
        for each in compared(study, reports, zone):
            figures = f"{each.cases:,} | {each.ours:.4g} | {each.plain:.4g}"
            print(f"| {each.name} | {figures} | {each.agreeing:.1%} within {each.slack} |")
        print(study.summary["asma"])
        measures = study.measures
        with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=240):
            print(measures.indicators.filter(pl.col("by").is_in(["airport", "runway"])))
            print(measures.asma.drop_nulls("reference_s"))
            print(measures.spacing.filter(pl.col("pairs") >= 100), measures.throughput, sep="\n")


if __name__ == "__main__":
    main()
