import re

import numpy as np
import pytest
from click.testing import CliRunner

from catalog_files import write_hlist, write_sahyadri
from stablefisher import InputError
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import select_tracers
from stablefisher.cli.catalogs import inspect, measure


def shown(*arguments):
    result = CliRunner().invoke(inspect, list(map(str, arguments)), catch_exceptions=False)
    return " ".join(result.output.split())


def test_the_density_shown_is_the_highest_that_selection_accepts(tmp_path, haloes):
    path = write_hlist(tmp_path / "a.list", haloes)
    output = shown(path)
    for words in ["format rockstar", "rows 3,000;", "box 200 Mpc/h", "omega_m 0.3138", "h 0.6736"]:
        assert words in output
    assert "redshift 1 " in output
    assert "fit 256³ particles" in output
    density, count = re.search(r"complete density (\S+) Mpc⁻³ \((\d+) haloes", output).groups()

    def select(density):
        samples = {"s": TracerSettings(density=density)}
        return select_tracers(path, samples, Expected(particles=256), ReadSettings())["s"]

    assert len(select(float(density))) == int(count)
    with pytest.raises(InputError):
        select(float(density) * (1 + 2 / int(count)))


def test_it_says_what_it_needs(tmp_path, haloes):
    path = write_sahyadri(tmp_path / "a.fits.gz", haloes)
    assert re.search("rows 3,000 box not stated .* vpeak, b1 .* give --box-size", shown(path))
    assert "give --h" in shown(path, "--box-size", 200)
    assert "give --particles and --omega-m" in shown(path, "--box-size", 200, "--h", 0.7)


def test_the_column_map_as_options(tmp_path, haloes):
    path = tmp_path / "a.txt"
    np.savetxt(path, np.column_stack([haloes.positions * 1000, haloes["m200b"]]), header="a b c M")
    assert "columns a, b, c, m " in shown(path, "--box-size", 200)
    options = "--box-size 200 --h 0.7 --omega-m 0.3138 --particles 256 --unit position=kpc/h"
    output = shown(path, *options.split(), "--column", "position=0", "--column", "m200b=M")
    assert f"({sum(haloes['particles'] >= 40):,} haloes)" in output
    assert "not of the form NAME=VALUE" in shown(path, "--column", "m200b")
    assert "named twice" in shown(path, "--unit", "position=kpc/h", "--unit", "position=Mpc/h")
    with pytest.raises(InputError, match="unknown unit"):
        shown(path, "--unit", "position=miles")


def test_positions_alone_give_a_vvf(tmp_path, haloes):
    np.savetxt(tmp_path / "a.txt", haloes.positions[:200], header="x y z")
    options = "--box-size 200 --min-particles 0 --unrelaxed --subhaloes --subsamples 1"
    arguments = [str(tmp_path / "a.txt"), *options.split()]
    output = CliRunner().invoke(measure, arguments, catch_exceptions=False).output
    assert "# 200 tracers" in output
    assert "# VVF" in output
