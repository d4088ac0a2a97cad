#!/bin/sh
# The nvidia-smi that a job on a simulated node finds. It is a script so that it runs for any user and in any image.
# BERTH_SIMULATED_GPUS has a line "uuid|name|MiB|bus id|profile=uuid ..." for each card of the job, with its MIG instances.
set -fu
echo "nvidia-smi: these GPUs are simulated by berth" >&2

fail() {
  echo "nvidia-smi: $1" >&2
  exit 2
}

action=summary fields='' format='' only=''
while [ $# -gt 0 ]; do
  case $1 in
    -L | --list-gpus) action=list ;;
    --query-gpu=*) action=query fields=${1#*=} ;;
    --format=*) format=${1#*=} ;;
    --id=*) only=${1#*=} ;;
    --query-gpu | --format | --id | -i | topo)
      [ $# -gt 1 ] || fail "$1 needs a value"
      case $1:$2 in
        --query-gpu:*) action=query fields=$2 ;;
        --format:*) format=$2 ;;
        topo:-m | topo:--matrix) action=topo ;;
        topo:*) fail "the simulation has only topo -m" ;;
        *) only=$2 ;;
      esac
      shift
      ;;
    *) fail "the simulation has no $1; it answers -L, --query-gpu=FIELDS --format=csv and topo -m" ;;
  esac
  shift
done

if [ -z "${BERTH_SIMULATED_GPUS:-}" ]; then
  echo "No devices were found"
  exit 6
fi

# Sets value and unit.
look_up() {
  unit=
  case $1 in
    index) value=$index ;;
    count) value=$count ;;
    uuid | gpu_uuid) value=$uuid ;;
    name | gpu_name) value=$name ;;
    pci.bus_id | gpu_bus_id) value=$bus ;;
    memory.total | memory.free) value=$mib unit=MiB ;;
    memory.used) value=0 unit=MiB ;;
    utilization.gpu | utilization.memory) value=0 unit=% ;;
    driver_version) value=simulated ;;
    compute_cap) value=${BERTH_SIMULATED_CAPABILITY:-} ;;
    temperature.* | power.* | clocks.* | fan.speed | pstate | serial | mig.mode.*) value='[N/A]' ;;
    *) fail "the simulation has no field \"$1\"" ;;
  esac
}

# Prints the header, or the row of the current card.
print_fields() {
  line=
  IFS=', '
  for field in $fields; do
    look_up "$field"
    case $1,$format, in
      header,*) cell=$field${unit:+ [$unit]} ;;
      *,nounits,*) cell=$value ;;
      *) cell=$value${unit:+ $unit} ;;
    esac
    line=${line:+$line, }$cell
  done
  unset IFS
  printf '%s\n' "$line"
}

print_instances() {
  device=0
  for instance in $instances; do
    printf '  MIG %-11s Device %2d: (UUID: %s)\n' "${instance%=*}" $device "${instance#*=}"
    device=$((device + 1))
  done
}

if [ $action = topo ]; then
  printf '%s' "${BERTH_SIMULATED_TOPOLOGY:-}"
  exit
fi

count=0 index=-1 shown=
while read -r _; do count=$((count + 1)); done <<END
$BERTH_SIMULATED_GPUS
END
while IFS='|' read -r uuid name mib bus instances; do
  index=$((index + 1))
  case ,$only, in ,, | *,$index,* | *,$uuid,*) ;; *) continue ;; esac
  case $action,$format, in
    list,*) echo "GPU $index: $name (UUID: $uuid)" && print_instances ;;
    summary,*) echo "GPU $index  $name  0MiB / ${mib}MiB  $uuid" && print_instances ;;
    *,noheader,*) print_fields row ;;
    *)
      [ -n "$shown" ] || print_fields header
      print_fields row
      ;;
  esac
  shown=yes
done <<END
$BERTH_SIMULATED_GPUS
END
[ -n "$shown" ] || fail "this job has no GPU $only"
