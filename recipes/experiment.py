"""The start and the end that all recipes share."""

import sys
from pathlib import Path

import speechbrain as sb
import yaml
from hyperpyyaml import load_hyperpyyaml

from speechbrain_asrperf.report.text import Table
from speechbrain_asrperf.tables import write_table


def start() -> tuple[dict, dict]:
    """Read the command line and the YAML, and make the output folder.

    With ``--quick True``, the values under ``quick_overrides`` replace the YAML's own.
    """
    path, run_opts, overrides = sb.parse_arguments(sys.argv[1:])
    sb.utils.distributed.ddp_init_group(run_opts)
    with Path(path).open(encoding="utf-8") as stream:
        hparams = load_hyperpyyaml(stream, overrides)
        if hparams["quick"]:
            stream.seek(0)
            hparams = load_hyperpyyaml(
                stream, hparams["quick_overrides"] | yaml.safe_load(overrides)
            )
    sb.create_experiment_directory(hparams["output_folder"], path, overrides)
    return hparams, run_opts


def report(hparams: dict, name: str, rows: list[dict]) -> None:
    """Print a table, and save it in the output folder as CSV."""
    rows = [{k: round(v, 3) if isinstance(v, float) else v for k, v in row.items()} for row in rows]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    write_table(Path(hparams["output_folder"]) / f"{name}.csv", columns, rows)
    cells = [["" if row.get(c) is None else str(row[c]) for c in columns] for row in rows]
    print(f"\n{name}\n{Table(columns, cells)}")
