"""Catalogues written by other people's programs, with the results that their owners got."""

import numpy as np
import pytest

from stablefisher import InputError, read_catalog
from stablefisher.catalogs.expected import Expected
from stablefisher.catalogs.formats.request import ReadSettings
from stablefisher.catalogs.samples import TracerSettings
from stablefisher.catalogs.tracers import describe, select_tracers


def select(path, **settings):
    return select_tracers(path, {"s": TracerSettings(**settings)}, Expected(), ReadSettings())["s"]


def test_the_authors_hlist_gives_their_mass_function(real_data):
    catalog = read_catalog(real_data / "out_9.trees")
    assert (len(catalog), sum(catalog["pid"] == -1), len(catalog.columns)) == (1825, 1821, 83 - 3)
    assert (catalog.box_size, catalog.h, catalog.redshift) == (500, 0.6781, 0)
    tracers = select(real_data / "out_9.trees", min_particles=0)
    assert len(tracers) == 1558
    centres, _, theirs, _ = np.loadtxt(real_data / "mf_9.txt").T
    width = np.log(centres[1] / centres[0])
    edges = np.log(centres[0]) + width * (np.arange(len(centres) + 1) - 0.5)
    counts, _ = np.histogram(np.log(tracers["m200b"]), edges)
    assert counts.tolist() == np.round(theirs * width * 500**3).tolist()


def test_inspection_finds_the_hlists_particle_count(real_data):
    lines = describe(real_data / "out_9.trees", ReadSettings(), Expected())
    assert lines["rows"] == "1,825; 1,821 hosts; 1,558 relaxed hosts"
    assert "128³" in lines["particle mass"]


def test_the_head_of_a_hlist_reads_but_is_no_box(real_data):
    path = real_data / "dummy_halocat_0.07812.list"
    catalog = read_catalog(path)
    assert (len(catalog), catalog.box_size, catalog["mvir"][0]) == (436, 250, 4.649e8)
    with pytest.raises(InputError, match="partly empty"):
        select(path, min_particles=0)


def test_rockstar_has_no_vpeak_or_parents(real_data):
    catalog = read_catalog(real_data / "out_14.list")
    assert (len(catalog), catalog.box_size, catalog.particle_mass) == (11, 50, 4.6139e9)
    with pytest.raises(InputError, match=r"(?s)'vpeak'.*'pid'.*id, descid, mvir"):
        select(real_data / "out_14.list", density=1e-5)


def test_gadget_fof(real_data):
    path = real_data / "bak-fof_tab_000.hdf5"
    catalog = read_catalog(path)
    assert (len(catalog), catalog.box_size, catalog.omega_m, catalog.h) == (2276, 50, 0.308, 0.678)
    assert catalog["mfof"].max() == pytest.approx(1.4523e13, rel=1e-4)
    assert len(select(path, mass="mfof", relaxed=None)) == sum(catalog["particles"] >= 40)


def test_one_subfind_chunk_of_twenty_is_refused(real_data):
    with pytest.raises(InputError, match=r"19 missing: fof_subhalo_tab_264\.0\.hdf5.*264\.18\."):
        read_catalog(real_data / "fof_subhalo_tab_264.19.hdf5")


def there(path):
    if not path.exists():
        pytest.skip(f"{path.name} is not among the real catalogues")
    return path


def test_ahf_from_tangos(real_data):
    path = there(real_data / "tiny.000832.z1.512.AHF_halos")
    catalog, theirs = read_catalog(path, 50), np.loadtxt(path)
    assert (len(catalog), catalog.redshift) == (9, 1.512)
    assert catalog.positions == pytest.approx(theirs[:, 5:8] / 1000)
    for name, index in [("pid", 1), ("mvir", 3), ("vx", 8), ("vmax", 16)]:
        assert catalog[name].tolist() == theirs[:, index].tolist()


def test_compaso_from_abacusutils_is_cleaned_and_whole(real_data):
    compaso = pytest.importorskip("abacusnbody.data.compaso_halo_catalog")
    path = there(real_data / "abacus") / "Mini_N64_L32/halos/z0.000"
    theirs = compaso.CompaSOHaloCatalog(path, fields=["N", "x_L2com"]).halos
    theirs = theirs[theirs["N"] > 0]
    catalog = read_catalog(path)
    assert (len(catalog), catalog.box_size, catalog.h) == (380, 32, pytest.approx(0.6736))
    assert catalog.positions == pytest.approx(np.array(theirs["x_L2com"] % 32), abs=1e-5)
    assert catalog["mass"] == pytest.approx(np.array(theirs["N"]) * 1.088239739e10)
    assert len(select(path, mass="mass", relaxed=None)) == sum(theirs["N"] >= 40)
