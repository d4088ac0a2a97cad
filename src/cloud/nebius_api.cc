#include "cloud/nebius_api.h"

#include <algorithm>

#include "cloud/signing.h"
#include "document/encoding.h"
#include "document/json.h"

namespace berth::cloud {
namespace {

using enum CloudFault::Kind;

constexpr int kUnauthenticated = 16;

bool IsTransientCode(std::int64_t code) {
  constexpr std::array kTransientCodes{1, 2, 4, kGrpcResourceExhausted, 10, 13, 14};
  return std::ranges::count(kTransientCodes, code) > 0;
}

}  // namespace

std::optional<CloudFault> FaultOfStatus(const std::string& status) {
  constexpr size_t kLongest = 300;
  using enum nebius::ServiceError::Field;
  using enum nebius::RpcStatus::Field;
  const auto fields = net::DecodeProto(status);
  if (!fields) return CloudFault(kTransient, "Nebius's reply is broken");
  const auto code = static_cast<int>(fields->Number(kCode));
  if (code == 0) return std::nullopt;
  CloudFault fault(IsTransientCode(code) ? kTransient : kDenied,
                   fmt::format("Nebius answers with code {}: {}", code, fields->First(kMessage).substr(0, kLongest)),
                   code);
  for (const std::string& detail : fields->All(kDetails)) {
    const net::ProtoFields any = net::DecodeProto(detail).value_or(net::ProtoFields{});
    if (!any.First(nebius::Any::kTypeUrl).ends_with("nebius.common.v1.ServiceError")) continue;
    const net::ProtoFields error = net::DecodeProto(any.First(nebius::Any::kValue)).value_or(net::ProtoFields{});
    if (const std::int64_t retry = error.Number(kRetryType); retry != 0)
      fault.kind = retry == nebius::kRetryNothing ? kDenied : kTransient;
    if (error.Has(kQuotaFailure)) fault.kind = kDenied;
    if (error.Has(kNotEnoughResources)) fault.kind = kOutOfStock;
  }
  return fault;
}

CloudResult<net::ProtoFields> NebiusApi::Send(const char* endpoint, std::string_view method, const std::string& request,
                                              Strings headers) {
  const Value& given = settings_["endpoints"][endpoint];
  const std::string base = !given.is_null()
                               ? given.text()
                               : fmt::format("https://{}{}.api.nebius.cloud",
                                             std::string_view(endpoint) == "iam" ? "tokens." : "", endpoint);
  headers.insert(headers.end(), {"content-type: application/grpc", "te: trailers"});
  auto transport = BERTH_TRY(TransportOf(settings_));
  net::HttpResponse response = io_.Exchange({.method = "POST",
                                             .url = fmt::format("{}/nebius.{}", base, method),
                                             .headers = std::move(headers),
                                             .body = net::GrpcFrame(request),
                                             .timeout = kCloudTimeout,
                                             .transport = std::move(transport),
                                             .http2 = true});
  const auto code = ParseInt(response.headers["grpc-status"]);
  if (!response.error.empty() || !code || *code < 0 || *code > kMaxInt32)
    return Transient(fmt::format("cannot reach Nebius: {}", response.error.empty()
                                                                ? fmt::format("HTTP status {}", response.status)
                                                                : response.error));
  if (*code != 0) {
    const auto detailed = FaultOfStatus(FromBase64(response.headers["grpc-status-details-bin"]).value_or(""));
    return tl::unexpected(detailed
                              ? *detailed
                              : *FaultOfStatus(net::EncodeProto(
                                    {{nebius::RpcStatus::kMessage, net::UnescapeUrl(response.headers["grpc-message"])}},
                                    {{nebius::RpcStatus::kCode, *code}})));
  }
  auto fields = net::OpenGrpcFrame(response.body).and_then(net::DecodeProto);
  if (!fields) return Transient("Nebius's reply is broken");
  return std::move(*fields);
}

CloudResult<void> NebiusApi::SignIn() {
  const std::string text = settings_["secret"].is_null()
                               ? BERTH_TRY(ReadFile(settings_["credentialsFile"].text()))
                               : BERTH_TRY(ReadSecretEntry(io_, settings_["secret"].text(), "credentials.json"));
  const Value account = ParseJson(ToUtf8(text)).value_or(Value())["subject-credentials"];
  for (const char* key : {"private-key", "kid", "iss"}) {
    if (account[key].text().empty()) return Fail("Nebius's credentials are no JSON with subject-credentials.{}", key);
  }
  const Time now = io_.Now();
  const Value claims =
      Value::Map({{"iss", account["iss"]},
                  {"sub", account["iss"]},
                  {"exp", std::chrono::floor<Seconds>(now + std::chrono::minutes(5)).time_since_epoch().count()}});
  const SigningKey key = BERTH_TRY(SigningKey::Read(account["private-key"].text()));
  const std::string jwt = BERTH_TRY(MakeJwt(key, account["kid"].text(), claims));
  using enum nebius::ExchangeTokenRequest::Field;
  const std::string urn = "urn:ietf:params:oauth:";
  const net::ProtoFields reply =
      BERTH_TRY(Send("iam", "iam.v1.TokenExchangeService/Exchange",
                     net::EncodeProto({{kGrantType, urn + "grant-type:token-exchange"},
                                       {kRequestedTokenType, urn + "token-type:access_token"},
                                       {kSubjectToken, jwt},
                                       {kSubjectTokenType, urn + "token-type:jwt"}}),
                     {}));
  token_ = reply.First(nebius::CreateTokenResponse::kAccessToken);
  fresh_until_ =
      now + Seconds(std::clamp<std::int64_t>(reply.Number(nebius::CreateTokenResponse::kExpiresIn), 0, kMaxInt32) / 2);
  return {};
}

CloudResult<net::ProtoFields> NebiusApi::Call(const char* endpoint, std::string_view method, const std::string& request,
                                              const std::string& key) {
  while (true) {
    const bool is_new = fresh_until_ <= io_.Now();
    if (is_new) BERTH_TRY(SignIn());
    Strings headers{"authorization: Bearer " + token_};
    if (!key.empty()) headers.push_back("x-idempotency-key: " + key);
    auto reply = Send(endpoint, method, request, std::move(headers));
    if (reply || reply.error().code != kUnauthenticated) return reply;
    fresh_until_ = {};
    if (is_new) return reply;
  }
}

}  // namespace berth::cloud
