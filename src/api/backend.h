// A Backend answers every Request. There are two: standalone::LocalBackend in `berth serve`, and client::KubeBackend
// for a Kubernetes cluster. A new request does not compile until both have an Answer() for it.
#pragma once

#include "api/requests.h"

namespace berth::inline api {

template <class OneRequest>
class Answers {
 public:
  virtual ~Answers() = default;
  virtual Result<Value> Answer(const OneRequest& request) = 0;
};

template <class Variant>
class AnswersEach;

template <class... Requests>
class AnswersEach<std::variant<Requests...>> : public Answers<Requests>... {
 public:
  using Answers<Requests>::Answer...;
};

class Backend : public AnswersEach<Request> {
 public:
  Result<Value> Call(const Request& request) {
    return std::visit([this](const auto& typed) { return Answer(typed); }, request);
  }
};

}  // namespace berth::inline api
