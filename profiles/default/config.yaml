# This computer. Snakemake always reads this profile, and its keys win over those of --profile.
cores: all
show-failed-logs: true
# An output is renamed into place only once it is whole, so one that exists is finished even if
# Snakemake was killed before it could say so.
ignore-incomplete: true
# For the same reason, what stands at a failed job's output is not that job's, and must stay.
keep-incomplete: true
# The recipes say when a setting or an algorithm has changed. A reworded rule or a new pin changes none.
rerun-triggers: [mtime, input]
# The default solves an integer program whenever a job ends, which costs more than it saves here.
scheduler: greedy
# Snakemake reads --configfile before the Snakefile, and would not say where a syntax error is.
__use_yte__: true
__definitions__:
  - |
    import sys
    from stablefisher.pipeline.config.syntax import check_command_line
    from stablefisher.errors import refusing
    with refusing():
        check_command_line(sys.argv[1:])
