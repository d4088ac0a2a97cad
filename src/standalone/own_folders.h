// Folders in the state folder that belong to a user. Only they can enter one, and only the server can rename it.
#pragma once

#include "base/process.h"

namespace berth::standalone {

// Creates the folder `path`, which must be below `root`, and makes `user` its owner.
Status MakeOwnFolder(const std::string& root, const std::string& path, User user);
// Moves root/TOP/.../NAME, given as `path`, into root/TOP/.trash, and removes it in the background.
Status DiscardFolder(const std::string& root, const std::string& path);
// Removes, in the background, what a crash has left in this folder's .trash.
void EmptyTrashOf(const std::string& folder);

}  // namespace berth::standalone
