# stablefisher: from halo catalogues to a Fisher forecast that says how far it can be trusted.

from snakemake.utils import min_version

min_version("9.27")

from stablefisher.bundle import default_config
from stablefisher.errors import refusing
from stablefisher.pipeline.config.load import check_syntax, describes_a_suite
from stablefisher.pipeline.jobs import hooks

# Snakemake merges configs, and none of the demo's settings may leak into a suite of your own.
if not describes_a_suite(config):
    with refusing():
        check_syntax(default_config())

    configfile: default_config()


include: "workflow/rules/common.smk"


rule all:
    input:
        jobs.products,


include: "workflow/rules/catalogs.smk"
include: "workflow/rules/tracers.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/paper.smk"
include: "workflow/rules/forecast.smk"


onstart:
    hooks.start(recipes(), lock=workflow.execution_settings.lock)


onsuccess:
    hooks.succeed(recipes())


onerror:
    hooks.fail(recipes())
