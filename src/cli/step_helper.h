// `berth step-helper`, an internal command that runs in the pods of pipelines:
//
//   collect FOLDER FILE...   a step's sidecar: waits to be stopped, and then reports the step's output files
//   await                    preStop hook: waits until `collect` handles signals, since PID 1 loses earlier ones
//   send PORT                reads a JSON list of paths from one loopback connection, and sends those files
#pragma once

#include "base/text.h"

namespace berth::cli {

int StepHelperMain(const Strings& words);

}  // namespace berth::cli
