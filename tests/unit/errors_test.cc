// From the API server's answer, through the socket's form, to the status of the REST API.
#include <gtest/gtest.h>

#include "api/socket.h"
#include "dashboard/responses.h"
#include "kube/api.h"

namespace berth::testing {
namespace {

int RestStatusAfter(int status, const std::string& message) {
  const Error error = kube::ApiReply{.status = status, .error = message}.Parsed().error();
  return dashboard::StatusFor(*ReadError(WriteError(error)));
}

TEST(Errors, AFailureOfTheClusterIsNotTheCallersFault) {
  for (const int status : {0, 408, 429, 500, 503, 504})
    EXPECT_EQ(RestStatusAfter(status, "etcdserver: request timed out"), 503) << status;
}

TEST(Errors, KeepTheirStatusWhateverTheirWords) {
  for (const int status : {400, 401, 403, 404, 409})
    EXPECT_EQ(RestStatusAfter(status, "there is no way, since it belongs to another"), status);
}

}  // namespace
}  // namespace berth::testing
