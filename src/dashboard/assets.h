// The files of web/, which the build embeds in the binary.
#pragma once

#include <optional>

#include "net/http_connection.h"

namespace berth::dashboard {

std::optional<net::Page> FindAsset(std::string_view path);

}  // namespace berth::dashboard
