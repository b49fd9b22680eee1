#!/bin/bash
# Runs an MPI program under whylat, and says which rank held the job up, and why:
#   sbatch -N 4 -n 256 whylat.sbatch ./app ARGUMENT...
#
# The report ends the job's output. whylat-JOBID/ gets it as report.html and report.json, also if
# the job is cancelled or runs out of time. That folder must be on a file system that all nodes
# share. If your srun needs --mpi=pmix, export SLURM_MPI_TYPE=pmix first. To find causes, whylat
# needs CAP_BPF and CAP_PERFMON on each node; see install.md.
#
# The whylat-watch service needs no prolog: it labels each incident with slurm_job wherever Slurm
# has ProctrackType=proctrack/cgroup. This asks Prometheus what job 4711 lost, on all its nodes:
#   sum by (kind, cause) (increase(whylat_workload_lost_seconds_total{slurm_job="4711"}[1d]))
#SBATCH --job-name=whylat
set -u
shopt -s nullglob

if [[ $# == 0 || -z ${SLURM_JOB_ID-} ]]; then
    echo "usage: sbatch [OPTION...] whylat.sbatch PROGRAM [ARGUMENT...]" >&2
    exit 2
fi
# A requeued job keeps its id.
folder=whylat-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+.$SLURM_RESTART_COUNT}
reports=(--html "$folder/report.html" --json "$folder/report.json")
mkdir -p "$folder" || exit

# Slurm ends a job with SIGTERM, and allows KillWait (30 s) before SIGKILL.
trap : TERM
srun whylat trace --mpi --record "$folder/job.wlr" "${reports[@]}" -- "$@"
status=$?

# The nodes' own recordings are left only if the job did not get to its report.
parts=("$folder"/whylat-*.wlr)
((${#parts[@]} == 0)) || whylat report "${reports[@]}" "${parts[@]}"
exit "$status"
