"""The code behind the Snakefile: what it asks while it plans, and the jobs that its rules start.

- `sitting` begins one invocation of the pipeline, and hands its study to the jobs.
- `schedule` tells the Snakefile which jobs are needed, and when analysis is stale.
- `parts` divides the rounds among GPUs or allocations, keeping their comparisons paired.
- `kernel_jobs` names the `kernel_run` jobs of such a part, and hands them their runs.
- `estimates` predicts how long runs take, and sets the time limits of cluster jobs.
- `snakemake_internals` is all that is used of Snakemake beyond the language of Snakefiles.
- `turns` lets one pipeline at a time measure in a campaign.
- `job_command` is the command line that starts a job.
- `__main__` is the entry point of that command.
- `jobs` has a module for each job.
- `standby` spares a `kernel_run` job its imports.
- `child_process` runs a job's measuring in a process whose crash the job survives.
- `orders` is what the job and that process tell each other.
- `report_inputs` loads a campaign's tables for the report.
- `progress` announces what is to be measured, and how far that is.
- `time_left` predicts the rest from the runs that have ended.
- `console` prints notices, results and failures around a sitting.
- `interruption` answers Ctrl-C.
- `standalone` makes a report without Snakemake, for `wattsweep report`.
- `released` keeps two functions of an earlier release working.
"""

TABLES_VARIABLE = "WATTSWEEP_TABLES"  # if 1, a run ends with the full tables
