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
