"""A chain of two stand-in programs, which hands out mock halo lists."""

from pathlib import Path

from workflows import ODD, write_suite

# The "simulation" notes which box it is, and the "halo finder" fetches that box's list.
SIMULATE = """\
test ! -e {{ project }}/broken-{{ cosmology }}-{{ seed }}
cp run.param {{ output }}
ln -s {{ output }} link
"""
FIND = """\
source {{ input }}
cp "{{ project }}/lists/$COSMOLOGY/$SEED.list" {{ output }}
"""
TEMPLATE = "COSMOLOGY={{ cosmology }}\nSEED={{ seed }}\nLAMBDA={{ 1 - Om }}\n"


def write_chain(folder, **simulation):
    """Write the lists and the template, and return a config of four boxes that runs from there."""
    config = write_suite(Path(folder, "lists"), seeds=2)
    Path(folder, f"{ODD}.param").write_text(TEMPLATE)
    templates = {"run.param": f"{ODD}.param"}
    steps = [
        {"name": "nbody", "run": SIMULATE, "templates": templates, "output": "snap"} | simulation,
        {"name": "finder", "run": FIND, "output": "haloes.list"},
    ]
    return config | {
        "seeds": {"fiducial": 2, "variations": 1},
        "catalogs": {"command": {"steps": steps}},
    }
