// What the commands and the dashboard do with notebooks, on one server and on a cluster alike.
#pragma once

#include "client/client.h"
#include "notebooks/request.h"

namespace berth::client {

struct NotebookOffer {
  notebooks::NotebookSetting setting;
  std::vector<Value> profiles;
  Value vacancies;  // See DescribeVacancies(). Null if the controller does not answer.
};
Result<NotebookOffer> FetchOffer(Client& client, const std::string& ns);

// Returns its warnings. `path` is where a server without images looks for the notebook's programs; "" for as usual.
Result<Strings> CreateNotebook(Client& client, const std::string& ns, const Value& order, const std::string& path = "");
// Returns a sentence on what became of the workspace, or "". With `workspace`, the notebook may be gone already.
Result<std::string> DeleteNotebook(Client& client, const ObjectKey& key, bool workspace);

}  // namespace berth::client
