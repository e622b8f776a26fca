"""The standard variations of the Quijote suite (Villaescusa-Navarro et al. 2020)."""

VOLUME = 1e9  # of one box, in (Mpc/h)³

FIDUCIAL_VALUES = {
    "Om": 0.3175,
    "Ob": 0.049,
    "h": 0.6711,
    "ns": 0.9624,
    "s8": 0.834,
    "Mnu": 0.0,
    "w": -1.0,
    "DC": 0.0,  # the overdensity of the separate-universe runs
}

STEPS = {
    "Om": 0.01,
    "Ob": 0.002,
    "h": 0.02,
    "ns": 0.02,
    "s8": 0.015,
    "Mnu": 0.1,
    "w": 0.05,
    "DC": 0.035,
}

# The offset of each folder, in the parameter's own units. Ob2 is twice as far as Ob, the neutrino
# mass doubles with each p, and w_p is the lower value.
FOLDERS = {
    "Om": {"Om_m": -0.01, "Om_p": 0.01},
    "Ob": {"Ob2_m": -0.002, "Ob_m": -0.001, "Ob_p": 0.001, "Ob2_p": 0.002},
    "h": {"h_m": -0.02, "h_p": 0.02},
    "ns": {"ns_m": -0.02, "ns_p": 0.02},
    "s8": {"s8_m": -0.015, "s8_p": 0.015},
    "Mnu": {"Mnu_p": 0.1, "Mnu_pp": 0.2, "Mnu_ppp": 0.4},
    "w": {"w_p": -0.05, "w_m": 0.05},
    "DC": {"DC_m": -0.035, "DC_p": 0.035},
}

# These runs start from the Zel'dovich approximation, and so must their zero point.
BASELINES = {"Mnu": "fiducial_ZA", "w": "fiducial_ZA"}

# What a plain reading of the folders' names would get wrong.
MISLEADING = {
    "Ob": "Ob2_p is twice as far from the fiducial as Ob_p",
    "Mnu": "the neutrino runs must be compared with fiducial_ZA",
    "w": "w_p is the lower value of w",
    "DC": "the DC runs are in lengths of their own",
}

# The suite's separate_universe/ scripts rescale the box and h of DC_m and DC_p by about ±1.2%, and
# write them at scale factors of their own. What that does to a statistic depends on its dimensions.
UNCONVERTED = (
    "Quijote's DC_m and DC_p are measured in their own lengths, so their difference lacks the "
    "dilation that a survey's super-sample covariance needs. Measure them in the background's "
    "lengths, and name those folders (`names`, or --name DC_m=FOLDER --name DC_p=FOLDER). If you "
    "mean periodic boxes, which have no such term, say so (`periodic`, or --periodic)"
)

# Folders that a suite would hardly have unless it is Quijote.
OWN_NAMES = frozenset({"fiducial_ZA", "Ob2_m", "Ob2_p", "Mnu_pp", "Mnu_ppp"})
