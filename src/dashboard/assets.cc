#include "dashboard/assets.h"

#include <array>

namespace berth::dashboard {
namespace {

struct Asset {
  std::string_view path;
  std::string_view type;
  std::string_view text;
};

constexpr auto kAssets = std::to_array<Asset>({
#include "assets.inc"
});

// The Content-Security-Policy: no content from other hosts, no inline scripts or eval, and no framing.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

}  // namespace

std::optional<net::Page> FindAsset(std::string_view path) {
  for (const Asset& asset : kAssets) {
    if (asset.path == path)
      return net::Page{200, std::string(asset.type), std::string(asset.text), {{"Content-Security-Policy", kPolicy}}};
  }
  return std::nullopt;
}

}  // namespace berth::dashboard
