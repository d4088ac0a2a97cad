#include "devices/nvidia/nvml_api.h"

#include <dlfcn.h>

namespace berth::devices::nvml {

std::string Functions::Describe(Code code) const {
  return fmt::format("{} (NVML error {})", error_string != nullptr ? error_string(code) : "failed", code);
}

Result<Functions> Load(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return Fail("NVIDIA's driver is not installed ({})", dlerror());
  Functions api;
  api.library = {library, dlclose};
#define BERTH_BIND(member, symbol, parameters) api.member.Bind(dlsym(library, #symbol));
  BERTH_NVML_FUNCTIONS(BERTH_BIND)
#undef BERTH_BIND
  api.error_string = reinterpret_cast<decltype(api.error_string)>(dlsym(library, "nvmlErrorString"));
  return api;
}

}  // namespace berth::devices::nvml
