// Encodes and decodes protocol buffers. Callers supply the field numbers. Only the .cc file includes protozero.
#pragma once

#include <map>

#include "base/result.h"
#include "base/text.h"

namespace berth::net {

// A decoded message: its strings, nested messages and integers, keyed by field number.
struct ProtoFields {
  std::map<int, Strings> texts;
  std::map<int, std::int64_t> numbers;

  [[nodiscard]] bool Has(int field) const { return texts.contains(field); }
  [[nodiscard]] std::string First(int field) const {
    return Has(field) && !texts.at(field).empty() ? texts.at(field).front() : "";
  }
  [[nodiscard]] Strings All(int field) const { return Has(field) ? texts.at(field) : Strings{}; }
  [[nodiscard]] std::int64_t Number(int field) const { return numbers.contains(field) ? numbers.at(field) : 0; }
};

// One entry of a map<string, string>.
struct MapEntry {
  enum Field : std::uint8_t { kKey = 1, kValue = 2 };
};
std::string EncodeMapEntry(int field, const std::string& key, const std::string& value);

Result<ProtoFields> DecodeProto(const std::string& message);
std::string EncodeProto(const std::vector<std::pair<int, std::string>>& texts,
                        const std::vector<std::pair<int, std::int64_t>>& numbers = {});

// Wraps one message in gRPC's length-prefixed frame, uncompressed.
std::string GrpcFrame(std::string_view message);
Result<std::string> OpenGrpcFrame(const std::string& frame);

}  // namespace berth::net
