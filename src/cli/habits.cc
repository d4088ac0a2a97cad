#include "cli/habits.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace berth::cli {

namespace {

struct Habit {
  const char* words;  // Separated by spaces.
  const char* advice;
};

constexpr auto kCommandHabits = std::to_array<Habit>({
    {"sbatch submit qsub", "berth run --detach -- ./job.sh"},
    {"srun", "berth run -- COMMAND"},
    {"salloc shell ssh", "berth run -it --gpus 1 -- bash"},
    {"squeue qstat queue jobs ps ls list status", "berth get jobs"},
    {"scancel qdel kill stop", "berth cancel JOB"},
    {"scontrol edit patch update", "berth set JOB --time 4h"},
    {"sacct seff", "berth history"},
    {"sreport sshare", "berth usage"},
    {"sinfo sstat", "berth top"},
    {"sprio events", "berth why JOB"},
    {"sattach attach", "berth logs -f JOB"},
    {"requeue retry restart", "berth rerun JOB"},
    {"suspend pause", "berth hold JOB"},
    {"resume", "berth release JOB"},
    {"create replace scale", "berth apply -f FILE"},
    {"rm remove", "berth delete JOB"},
    {"watch", "berth get jobs -w"},
});

// The advice begins with the option that the command must have.
constexpr auto kOptionHabits = std::to_array<Habit>({
    {"--gres --gpu -G --gpus-per-node --gpus-per-task --limits", "--gpus N"},
    {"-C --constraint --gpu-type", "--gpu-model MODEL"},
    {"-c --cpus --cpus-per-task --cpus-per-gpu", "--cpu N"},
    {"--mem --mem-per-cpu --mem-per-gpu", "--memory SIZE, such as 64Gi"},
    {"-N --nnodes", "--nodes N"},
    {"-w --nodelist", "--node NAME"},
    {"-p --partition -A --account -q --qos", "--queue NAME"},
    {"-J --job-name", "--name NAME"},
    {"-a", "--array 0-39%4"},
    {"--dependency", "--after JOB, or --after-any JOB"},
    {"--requeue --restart", "--retries N"},
    {"--pty", "--tty, as in `berth run -it -- bash`"},
    {"--mail-type --mail-user", "--notify COMMAND"},
    {"--error", "--output FILE, which takes both streams"},
    {"--labels -l --comment", "--label KEY=VALUE"},
    {"--nice", "--priority N"},
    {"--timelimit --time-limit --walltime", "--time DURATION"},
    {"--parsable", "--detach, which prints the job's name"},
    {"--container-image", "--image IMAGE"},
    {"-t --states --phase", "--status STATE"},
    {"--me --users", "--user NAME"},
    {"--sort -S", "--sort-by .metadata.name"},
    {"-i --iterate", "--watch"},
    {"-h --noheader", "--no-headers"},
    {"-S --starttime --from", "--since DATE"},
    {"-E --endtime --to", "--until DATE"},
    {"--env -e --export", "--image IMAGE -- env NAME=VALUE COMMAND; on one server a job has your variables"},
});

// Whether one letter is added, missing or wrong, or two are swapped.
bool IsTypoOf(std::string_view typed, std::string_view option) {
  while (!typed.empty() && option.starts_with(typed.front())) {
    typed.remove_prefix(1);
    option.remove_prefix(1);
  }
  while (!typed.empty() && option.ends_with(typed.back())) {
    typed.remove_suffix(1);
    option.remove_suffix(1);
  }
  return std::max(typed.size(), option.size()) <= 1 ||
         (typed.size() == 2 && std::ranges::is_permutation(typed, option));
}

}  // namespace

std::string AdviseOnCommand(const std::string& name) {
  for (const Habit& habit : kCommandHabits) {
    if (Contains(Words(habit.words), name)) return fmt::format("; use `{}`", habit.advice);
  }
  return "";
}

std::string AdviseOnOption(const std::string& flag, const Strings& options) {
  for (const Habit& habit : kOptionHabits) {
    if (Contains(Words(habit.words), flag.starts_with("--") ? flag : flag.substr(0, 2)) &&
        Contains(options, Split(Words(habit.advice).front(), ',').front()))
      return fmt::format("; use {}", habit.advice);
  }
  const auto meant = std::ranges::find_if(options, [&](const std::string& option) { return IsTypoOf(flag, option); });
  return meant == options.end() ? "" : "; did you mean " + Quoted(*meant) + "?";
}

}  // namespace berth::cli
