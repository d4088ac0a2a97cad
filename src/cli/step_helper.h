// `berth step-helper`, which runs in pods and is not for people:
//
//   collect FOLDER FILE...   beside a step: waits to be stopped, and then hands over the files of its outputs
//   await                    returns once `collect` would notice a stop; a container's first process loses any before
//   send PORT                reads a line with a JSON list of paths from one caller on loopback, and sends those
#pragma once

#include "base/text.h"

namespace berth::cli {

int StepHelperMain(const Strings& words);

}  // namespace berth::cli
