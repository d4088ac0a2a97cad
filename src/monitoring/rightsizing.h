// Finds the MIG profile or GPU fraction that would have sufficed for a job that held a whole card.
#pragma once

#include "document/value.h"

namespace berth::monitoring {

// Adds "fits", "gpus" and "saving" to a job's row of usage, for the smallest part with 10% more memory than the job
// used, and the compute of its busiest hour. Adds nothing if only a whole card will do.
void AddSmallerPart(Value& job);

}  // namespace berth::monitoring
