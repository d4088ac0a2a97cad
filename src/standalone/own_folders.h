// Folders in the state folder that belong to a user. Only they can enter one, and only the server can rename it.
#pragma once

#include "base/process.h"

namespace berth::standalone {

// Makes `path`, which is below `root`.
Status MakeOwnFolder(const std::string& root, const std::string& path, User user);
// Moves it into the .trash of the folder right below `root` that it is in, and removes it in the background.
Status DiscardFolder(const std::string& root, const std::string& path);
// Goes on with what a crash has left in the .trash of this folder.
void EmptyTrashOf(const std::string& folder);

}  // namespace berth::standalone
