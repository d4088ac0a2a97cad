#include "cli/commands.h"
#include "cli/options.h"
#include "store/sqlite_store.h"

namespace berth::cli {
namespace {

Result<int> RunVersion(const Arguments& arguments) {
  if (!PrintStructured(arguments, Value::Map({{"version", BERTH_VERSION}, {"storeFormat", store::kStoreFormat}})))
    Print("berth " BERTH_VERSION "\n");
  return kDone;
}

}  // namespace

Command VersionCommand() {
  return {"version",       "Print this program's version", "[OPTIONS]", "  berth version -o json\n",
          {kOutputOption}, Command::Takes::kNothing,       RunVersion};
}

}  // namespace berth::cli
