"""Mock haloes, and writers of them in each program's own layout.

    catalog = mock_catalog(5000, seed=1)
    write_hlist(tmp_path / "hlist_1.00000.list", catalog)

Every writer returns the path by which the catalogue is read.
"""

import gzip
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest

from stablefisher.catalogs.catalog import Catalog

SAHYADRI_COLUMNS = (
    "id pid Mvir Rvir rs vrms x y z vx vy vz Mvir_all M200b M200c M500c M2500c T/|U| Mpeak Vpeak b1"
)
HLIST_COLUMNS = "scale id pid upid Mvir Rvir vmax x y z vx vy vz M200b T/|U| Mpeak Vpeak"
ROCKSTAR_COLUMNS = "ID DescID Mvir Vmax Vrms Rvir Rs Np X Y Z VX VY VZ M200b T/|U|"


def mock_catalog(
    rows=3000,
    seed=0,
    variation=0,
    box_size=200.0,
    particles=256,
    omega_m=0.3138,
    h=0.6736,
    redshift=0.0,
):
    """Clustered haloes of 20 particles or more, a third of them with 40 or more.

    Catalogues of one `seed` and any whole number `variation` are seed-matched: the same haloes,
    a little moved and reweighed. A tenth are subhaloes, and a tenth are not relaxed.
    """
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, box_size, (rows // 3 + 1, 3))
    positions = rng.choice(centres, rows) + rng.normal(0, box_size / 50, (rows, 3))
    counts = 20 * (1 + rng.pareto(1.5, rows))
    velocities = rng.normal(0, 300, (3, rows))
    pid = np.where(rng.random(rows) < 0.1, rng.integers(rows, size=rows), -1)
    t_over_u = np.where(rng.random(rows) < 0.1, 0.9, 0.55) + rng.uniform(-0.1, 0.1, rows)
    scatter = rng.lognormal(0, 0.03, rows)

    rng = np.random.default_rng([seed, 1, variation % 2**32])
    positions += rng.normal(0, box_size / 1000, (rows, 3))
    counts = np.maximum(counts * rng.lognormal(0, 0.02, rows), 20).round().astype(np.int64)
    particle_mass = 2.77536627e11 * omega_m * (box_size / particles) ** 3
    mass = counts * particle_mass
    vmax = 200 * (mass / 1e12) ** (1 / 3) * scatter
    columns = {
        "id": np.arange(rows),
        "pid": pid,
        "particles": counts,
        "m200b": mass,
        "mfof": mass,
        "mvir": 0.9 * mass,
        "rvir": 0.2 * (mass / 1e12) ** (1 / 3),
        "vmax": vmax,
        "vpeak": 1.1 * vmax,
        "t_over_u": t_over_u,
        **dict(zip(["vx", "vy", "vz"], velocities, strict=True)),
    }
    return Catalog(
        positions % box_size, box_size, columns, "mock", omega_m, h, redshift, particle_mass
    )


def rockstar_column(catalog, name):
    """The values of one of Rockstar's columns, in its units; filler for those that we lack."""
    name = {"t/|u|": "t_over_u", "upid": "pid", "np": "particles"}.get(name.lower(), name.lower())
    if name in ("x", "y", "z"):
        return catalog.positions[:, "xyz".index(name)]
    if name == "rvir":
        return 1000 * catalog["rvir"]
    filler = {"scale": 1 / (1 + catalog.redshift), "descid": -1}.get(name, 1.5)
    return catalog[name] if name in catalog else np.full(len(catalog), filler)


def rockstar_rows(catalog, names):
    columns = [rockstar_column(catalog, name) for name in names]
    formats = [
        "%d" if column.dtype.kind == "i" else "%.5e" if name[0] in "mM" else "%.5f"
        for name, column in zip(names, columns, strict=True)
    ]
    return "".join(" ".join(formats) % row + "\n" for row in zip(*columns, strict=True))


def hlist_header(catalog, names):
    return (
        f"#{' '.join(f'{name}({i})' for i, name in enumerate(names))}\n"
        f"#Omega_M = {catalog.omega_m:f}; Omega_L = {1 - catalog.omega_m:f}; h0 = {catalog.h:f}\n"
        f"#Full box size = {catalog.box_size:f} Mpc/h\n"
        "#Consistent Trees Version 1.01\n"
    )


def write_hlist(path, catalog, columns=HLIST_COLUMNS, count_line=False):
    """A consistent-trees halo list; gzipped if its name ends in .gz."""
    header = hlist_header(catalog, columns.split()) + f"{len(catalog)}\n" * count_line
    return _save(path, (header + rockstar_rows(catalog, columns.split())).encode())


def write_rockstar(path, catalog, columns=ROCKSTAR_COLUMNS):
    """Rockstar's out_N.list. Add PID to `columns` for the output of its find_parents."""
    header = (
        f"#{columns}\n#a = {1 / (1 + catalog.redshift):f}\n"
        f"#Om = {catalog.omega_m:f}; Ol = {1 - catalog.omega_m:f}; h = {catalog.h:f}\n"
        f"#Particle mass: {catalog.particle_mass:.5e} Msun/h\n"
        f"#Box size: {catalog.box_size:f} Mpc/h\n"
    )
    return _save(path, (header + rockstar_rows(catalog, columns.split())).encode())


def write_sahyadri(path, catalog, columns=SAHYADRI_COLUMNS):
    """The public Sahyadri layout: one binary table with no box or cosmology in its header."""
    from astropy.io import fits

    names = columns.split()
    table = np.empty(len(catalog), [(name, ">i8" if "id" in name else ">f4") for name in names])
    for name in names:
        table[name] = rockstar_column(catalog, name)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    fits.HDUList([fits.PrimaryHDU(), fits.BinTableHDU(table)]).writeto(path, overwrite=True)
    return Path(path)


def write_gadget(folder, catalog, files=1, arepo=False, subfind=False):
    """A Gadget-4 catalogue in Mpc/h, or an AREPO one in kpc/h, as snapshot 4.

    With `subfind`, every group but the last has a central subhalo, and every third a satellite of
    a tenth its mass and half its Vmax too.
    """
    a, length = 1 / (1 + catalog.redshift), 1000 if arepo else 1
    velocities = np.column_stack([catalog[name] for name in ("vx", "vy", "vz")])
    mass = catalog["mfof"] / 1e10
    tables = {
        "Group": {
            "GroupPos": catalog.positions * length,
            "GroupVel": velocities * a,
            "GroupMass": mass,
            "GroupLen": catalog["particles"],
        },
        "Subhalo": {},
    }
    group = np.empty(0, int)
    if subfind:
        members = np.append(1 + (np.arange(len(catalog) - 1) % 3 == 0), 0)
        group = np.repeat(np.arange(len(catalog)), members)
        central = np.diff(group, prepend=-1) > 0
        tables["Group"] |= {
            "GroupFirstSub": np.where(members, np.cumsum(members) - members, -1),
            "Group_M_Mean200": catalog["m200b"] / 1e10,
        }
        tables["Subhalo"] = {
            "SubhaloPos": (catalog.positions[group] + ~central[:, None])
            % catalog.box_size
            * length,
            "SubhaloVel": velocities[group],
            "SubhaloMass": mass[group] * np.where(central, 1, 0.1),
            "SubhaloVmax": catalog["vmax"][group] * np.where(central, 1, 0.5),
            "SubhaloGrNr" if arepo else "SubhaloGroupNr": group,
        }
    counts = {"Ngroups": len(catalog), "Nsubgroups" if arepo else "Nsubhalos": len(group)}
    parameters = {
        "Omega0": catalog.omega_m,
        "HubbleParam": catalog.h,
        "UnitLength_in_cm": 3.085678e24 / length,
        "UnitMass_in_g": 1.989e43,
        "UnitVelocity_in_cm_per_s": 1e5,
    }
    stem = Path(folder) / ("fof_subhalo_tab_004" if subfind else "fof_tab_004")
    stem.parent.mkdir(parents=True, exist_ok=True)
    for chunk in range(files):
        with h5py.File(f"{stem}{f'.{chunk}' * (files > 1)}.hdf5", "w") as file:
            header = file.create_group("Header").attrs
            header.update(BoxSize=catalog.box_size * length, NumFiles=files)
            header.update(Redshift=catalog.redshift, Time=a)
            if arepo:
                header.update(parameters)
            else:
                file.create_group("Parameters").attrs.update(parameters, Hubble=100.0)
            for table, (name, total) in zip(tables, counts.items(), strict=True):
                rows = np.array_split(np.arange(total), files)[chunk]
                header.update({f"{name}_Total": total, f"{name}_ThisFile": len(rows)})
                file.create_group(table)
                for field, values in tables[table].items() if len(rows) else ():
                    file[table][field] = values[rows].astype(values.dtype.kind + "4")
    return Path(f"{stem}.hdf5")


def write_group_tab(folder, catalog, files=1, snapshot=4):
    """Quijote's layout: `folder`/groups_004/group_tab_004.0, and so on."""
    folder = Path(folder) / f"groups_{snapshot:03d}"
    velocities = np.column_stack([catalog[name] for name in ("vx", "vy", "vz")])
    counts, mass = catalog["particles"], catalog["mfof"] / 1e10
    dark_matter = np.array([0, 1, 0, 0, 0, 0])
    arrays = [
        counts,
        np.cumsum(counts) - counts,
        mass,
        catalog.positions * 1000,
        velocities / (1 + catalog.redshift),
        np.outer(counts, dark_matter),
        np.outer(mass, dark_matter),
    ]
    for chunk, rows in enumerate(np.array_split(np.arange(len(catalog)), files)):
        sizes = (len(rows), len(catalog), counts[rows].sum(), counts.sum(), files)
        body = [values[rows].astype(f"<{values.dtype.kind}4").tobytes() for values in arrays]
        content = b"".join([struct.pack("<iiiQI", *sizes), *body])
        _save(folder / f"group_tab_{snapshot:03d}.{chunk}", content)
    return folder


def write_ahf(folder, catalog, files=1):
    """AHF's halo list; in several files as its MPI ranks write it, with 0 for a host's parent."""
    names = ["ID", "hostHalo", "Mhalo", "npart", "Xc", "Yc", "Zc", "VXc", "VYc", "VZc", "Rhalo"]
    parents = np.where(catalog["pid"] < 0, -(files == 1), catalog["pid"] + 2)
    columns = [catalog["id"], parents, catalog["mfof"], catalog["particles"]]
    columns += [*(1000 * catalog.positions.T), *(catalog[f"v{axis}"] for axis in "xyz")]
    form = "%10d\t%10d\t%12.6g\t%10d" + "\t%16.8f" * 7 + "\n"
    lines = [form % row for row in zip(*columns, 1000 * catalog["rvir"], strict=True)]
    header = "#" + "".join(f"{name}({number})\t" for number, name in enumerate(names, 1)) + "\n"
    for rank, rows in enumerate(np.array_split(np.arange(len(catalog)), files)):
        name = f"snap_12{f'.{rank:04d}' * (files > 1)}.z{catalog.redshift:.3f}.AHF_halos"
        text = header * (rank == 0) + "".join(lines[row] for row in rows)
        path = _save(Path(folder, name), text.encode())
    return path


def write_table(path, catalog):
    """An astropy table, in the format that the name's ending gives."""
    from astropy.table import Table

    Table({"pos": catalog.positions, **catalog.columns}).write(path)
    return path


def write_soap(path, catalog):
    """SOAP's layout, in Mpc and 10¹⁰ Msun with no h, with SWIFT's attributes for units."""
    a, mpc = 1 / (1 + catalog.redshift), 3.08567758e24
    datasets = {
        "InputHalos/HaloCentre": (catalog.positions / catalog.h, mpc, 1, 0),
        "InputHalos/IsCentral": ((catalog["pid"] == -1).astype(int), 1.0, 0, 1),
        "SO/200_mean/TotalMass": (catalog["m200b"] / catalog.h / 1e10, 1.98841e43, 0, 0),
        "BoundSubhalo/MaximumCircularVelocity": (catalog["vmax"], 1e5, 1, 1),
    }
    with h5py.File(path, "w") as file:
        sides = [catalog.box_size / catalog.h] * 3
        file.create_group("Header").attrs.update(BoxSize=sides, Redshift=[1 / a - 1])
        file.create_group("Cosmology").attrs.update(h=[catalog.h], Omega_m=[catalog.omega_m])
        file.create_group("Units").attrs["Unit length in cgs (U_L)"] = [mpc]
        for name, (values, factor, a_power, physical) in datasets.items():
            file[name] = values
            file[name].attrs.update(
                {
                    "Conversion factor to CGS (not including cosmological corrections)": [factor],
                    "a-scale exponent": [a_power],
                    "h-scale exponent": [0.0],
                    "Value stored as physical": [physical],
                }
            )
    return path


def write_compaso(folder, catalog, files=3):
    """CompaSO's superslabs, in which positions and velocities are in units of the box."""
    pytest.importorskip("abacusnbody")
    import asdf

    header = {
        **dict.fromkeys(["BoxSize", "BoxSizeHMpc"], catalog.box_size),
        "Omega_M": catalog.omega_m,
        "H0": 100 * catalog.h,
        "Redshift": catalog.redshift,
        "ParticleMassHMsun": catalog.particle_mass,
        "VelZSpace_to_kms": 20_000.0,
    }
    centred = (catalog.positions / catalog.box_size + 0.5) % 1 - 0.5
    data = {
        "id": catalog["id"].astype("u8"),
        "N": catalog["particles"].astype("u4"),
        "x_L2com": centred.astype("f4"),
        "v_L2com": np.column_stack([catalog[f"v{axis}"] / 20_000 for axis in "xyz"]).astype("f4"),
        "vcirc_max_L2com": (catalog["vmax"] / 20_000).astype("f4"),
    }
    slabs = Path(folder, "halos/z1.000/halo_info")
    names = [f"halo_info_{number:03d}.asdf" for number in range(files)]
    _save(slabs / "checksums.crc32", "".join(f"0 0 {name}\n" for name in names).encode())
    for name, rows in zip(names, np.array_split(np.arange(len(catalog)), files), strict=True):
        part = {key: values[rows] for key, values in data.items()}
        asdf.AsdfFile({"header": header, "data": part}).write_to(slabs / name)
    return slabs.parent


def _save(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path
