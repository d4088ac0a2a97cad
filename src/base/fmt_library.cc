// Compiles the fmt library, which Debian ships only as a shared library. Other files include just fmt's small header,
// which keeps them quick to compile.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace berth::inline base {

// Taking each function's address makes the compiler emit it in this object file.
[[gnu::used]] std::string (*const kVformat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] void (*const kVprint)(fmt::string_view, fmt::format_args) = fmt::vprint;
[[gnu::used]] void (*const kVprintTo)(std::FILE*, fmt::string_view, fmt::format_args) = fmt::vprint;
[[gnu::used]] const auto kAssertFail = fmt::detail::assert_fail;
[[gnu::used]] const auto kThrowFormatError = fmt::detail::throw_format_error;

}  // namespace berth::inline base
