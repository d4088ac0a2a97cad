#!/bin/sh
# The MPS control program that a job on a simulated node finds. It only tells the limits.
# BERTH_SIMULATED_MPS is "percent MiB" for a job that is an MPS client.
set -fu

echo "nvidia-cuda-mps-control: these GPUs are simulated by berth" >&2
if [ -z "${BERTH_SIMULATED_MPS:-}" ]; then
  echo "Cannot find MPS control daemon process" >&2
  exit 1
fi
while read -r command _; do
  case $command in
    get_default_active_thread_percentage) echo "${BERTH_SIMULATED_MPS% *}.0" ;;
    get_default_device_pinned_mem_limit) echo "${BERTH_SIMULATED_MPS#* }M" ;;
    '') ;;
    *)
      echo "nvidia-cuda-mps-control: the simulation has no $command; it answers the two get_default_ commands" >&2
      exit 2
      ;;
  esac
done
