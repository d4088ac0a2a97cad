// Bad input and failed system calls are returned as a Result; a broken invariant is an assertion.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string>
#include <tl/expected.hpp>
#include <type_traits>
#include <utility>

namespace berth::inline base {

// The machine-readable kind of an error. It determines the exit status or HTTP status.
enum class ErrorCode : std::uint8_t {
  kInvalid,    // Bad input, and any error that fits no other code.
  kWrongCall,  // The command line or the request is malformed, whatever it refers to.
  kUnauthenticated,
  kForbidden,
  kNotFound,
  kConflict,     // The name is taken, or the object is in the wrong state for the operation.
  kUnavailable,  // The server or the cluster has failed. Trying again may help.
};

struct Error {
  std::string message;  // For the user: the cause, then "; " and how to fix it, if there is a fix.
  ErrorCode code = ErrorCode::kInvalid;
};

template <class T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;

template <class... Args>
tl::unexpected<Error> Fail(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...)});
}

template <class... Args>
tl::unexpected<Error> Fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Error{fmt::format(format, std::forward<Args>(args)...), code});
}

// As Fail(), followed by the text of errno.
template <class... Args>
tl::unexpected<Error> FailErrno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  return Fail("{}: {}", fmt::format(format, std::forward<Args>(args)...), std::strerror(code));
}

template <class T, class E>
T Unwrap([[maybe_unused]] tl::expected<T, E>& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

}  // namespace berth::inline base

// Yields the value of a Result, or returns its error from the calling function.
#define BERTH_TRY(...) BERTH_TRY_AS(BERTH_PASTE(tried_, __COUNTER__), __VA_ARGS__)

#define BERTH_PASTE(a, b) BERTH_PASTE_EXPANDED(a, b)
#define BERTH_PASTE_EXPANDED(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared.
#define BERTH_TRY_AS(name, ...)                                \
  ({                                                           \
    auto name = (__VA_ARGS__);                                 \
    if (!name) return tl::unexpected(std::move(name.error())); \
    ::berth::Unwrap(name);                                     \
  })
// NOLINTEND(bugprone-macro-parentheses)
