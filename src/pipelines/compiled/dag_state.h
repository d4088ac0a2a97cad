// Where a run stands: which steps are due, given how the earlier ones ended. It is stored nowhere. Told the same
// outcomes in any order, it comes to the same steps, so it is made anew from a run and its steps.
//
// A failure cancels the tasks that come after it, but for exit handlers. Other branches and turns go on.
// Each call costs only what it changes.
#pragma once

#include <deque>
#include <functional>

#include "pipelines/compiled/step.h"

namespace berth::pipelines {

// In one run, with each turn of a loop counted.
inline constexpr std::int64_t kMaxRunTasks = 50'000;

class DagState {
 public:
  enum class Ending : std::uint8_t { kSucceeded, kFailed, kSkipped, kCancelled };
  // Of a task, over all turns of the loops around it.
  struct Record {
    std::optional<Ending> ending;  // That of its last pass, unless an earlier one failed.
    std::string message;
    std::int64_t turns = 0;  // If it is a loop.
  };

  // Takes a PipelineRun, and the folder that its steps share. Fails with its first error.
  static Result<std::unique_ptr<DagState>> Begin(const Value& run, const std::string& root);
  // The same, brought up to date with the run's steps.
  static Result<std::unique_ptr<DagState>> Replay(const Value& run, const std::vector<Value>& steps);
  DagState();
  ~DagState();

  // Gives each step once.
  std::optional<DueStep> Next();
  // Takes the {parameters, artifacts} of a step that Next() gave, or why it failed; and the retry that made it.
  void Finish(const std::string& path, const Result<Value>& outputs, std::int64_t retry = 0);

  [[nodiscard]] bool is_over() const;
  // The first, or "".
  [[nodiscard]] const std::string& failure() const;
  // Those of the pipeline itself, once it has succeeded.
  [[nodiscard]] Ports outputs() const;
  [[nodiscard]] const Pipeline& pipeline() const { return *pipeline_; }
  [[nodiscard]] const Data& parameters() const;
  // By path, without turns. A task that has not been come to has none.
  [[nodiscard]] const std::map<std::string, Record>& records() const { return records_; }

 private:
  struct Slot;
  struct Frame;

  void Enter(Slot& caller, const std::string& path, Datum item);
  void Start(Slot& slot);
  void StartLoop(Slot& slot, const StringMap& facts);
  void TurnLoop(Slot& slot);
  void Leave(Frame& frame);
  void End(Slot& slot, Ending ending, const std::string& failure = "");
  void Drain();

  std::unique_ptr<const Pipeline> pipeline_;
  PipelineTask whole_;  // Calls the root.
  std::unique_ptr<Slot> top_;
  StringMap facts_;
  std::deque<std::function<void()>> work_;  // In place of recursion, which a long loop would take too deep.
  std::deque<DueStep> due_;
  std::map<std::string, Slot*> steps_;  // Those that have not ended.
  std::map<std::string, Record> records_;
  std::int64_t tasks_ = 0;
};

// "for-loop-1/train" for "for-loop-1[3]/train".
std::string WithoutTurns(std::string_view path);
// For DagState::Finish(). Requires a step that has ended.
Result<Value> OutcomeOf(const Value& step);

}  // namespace berth::pipelines
