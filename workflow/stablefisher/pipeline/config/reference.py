"""The config's JSON schema and its reference page, both made from the model (`make reference`)."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stablefisher.bundle import ROOT
from stablefisher.pipeline.config.model import Config
from stablefisher.statistics.listing import BUILT_IN

Schema = dict[str, Any]

# Where each model stands in the config, in the order of the page.
_BLOCKS = {
    "VariedParameter": "`parameters.<name>`",
    "Seeds": "`seeds`",
    "RunsAt": "An entry of `runs`",
    "Catalogs": "`catalogs`",
    "SimulatorSettings": "`catalogs.simulate`",
    "CommandSettings": "`catalogs.command`",
    "Step": "Each of `catalogs.command.steps`",
    "TracerSettings": "`tracers.<name>`",
    "HODSettings": "`tracers.<name>.hod`",
    "Nuisance": "`nuisance.<name>`",
    **{kind.__name__: f"`statistics.{name}`" for name, kind in BUILT_IN.items()},
    "OwnStatistic": "`statistics.<name>` with a `function`",
    "External": "`summaries.<name>`",
    "ForecastOptions": "`forecasts.<name>`",
    "PriorMatrix": "Each of `forecasts.<name>.prior_covariance` and `prior_fisher`",
    "Line": "`forecasts.<name>.lines.<parameter>`",
    "FigureSettings": "`figures.<name>`",
    "ScanSettings": "`forecasts.<name>.scan`",
    "SeparateVolume": "Each of `forecasts.<name>.independent`",
    "Aims": "`plan`",
    "Jobs": "`jobs`",
}
_INTRODUCTION = """\
<!-- Written by `make reference` from the docstrings of the config's model. -->
# The config

| File | Suite |
|---|---|
| `config.yaml` | The demo, on the built-in simulator |
| `starter.yaml` | The commented config that `stablefisher init` writes |
| `sinhagad.yaml`, `sahyadri.yaml` | The paper's two designs |
| `sinhagad-pm.yaml` | Sinhagad's design on the built-in simulator |
| `sinhagad-loop.yaml`, `sinhagad-vvf.yaml` | Pilots of the same boxes, for `--until-converged` |
| `quijote.yaml` | Quijote's standard variations |

Choose one with `snakemake --configfile FILE`. Paths in it start from the working directory. Unknown
keys, missing catalogues and unmatched seeds are all reported together, before any job runs.

A config that has `fiducial`, `parameters`, `catalogs` or `summaries` stands by itself. Any other
changes the keys that it names in `./config.yaml`, or failing that in the demo's, as
`snakemake --config engine=clip` does.

`workflow/schemas/config.schema.json` describes the long form of each key, for editors.
"""


def generated() -> dict[Path, str]:
    """What each generated file should hold."""
    schema = Config.model_json_schema()
    models = sorted(schema["$defs"], key=list(_BLOCKS).index)
    sections = [("Top level", schema), *((_BLOCKS[name], schema["$defs"][name]) for name in models)]
    page = [_INTRODUCTION, *("\n".join(_section(*section)) + "\n" for section in sections)]
    return {
        ROOT / "config/README.md": "\n".join(page),
        ROOT / "workflow/schemas/config.schema.json": json.dumps(schema, indent=1) + "\n",
    }


def _section(title: str, model: Schema) -> Iterator[str]:
    yield from (f"## {title}", "", _cell(model["description"]), "")
    yield from ("| Key | Default | Meaning |", "|---|---|---|")
    required = model.get("required", ())
    for key in sorted(model["properties"], key=lambda key: key not in required):
        field = model["properties"][key]
        shown = "required" if key in required else _default(field)
        yield f"| `{key}` | {shown} | {_cell(field['description'] + _choices(field))} |"


def _default(field: Schema) -> str:
    default = field.get("default")
    if default is None or isinstance(default, dict):
        return ""
    text = json.dumps(default).strip('"')
    return f"`{text}`"


def _choices(field: Schema) -> str:
    values = [value for option in field.get("anyOf", [field]) for value in option.get("enum", ())]
    return f" One of {', '.join(f'`{value}`' for value in values)}." if values else ""


def _cell(text: str) -> str:
    return re.sub(r"\s+", " ", text).replace("|", r"\|")


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")
