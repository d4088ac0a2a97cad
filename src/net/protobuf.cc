#include "net/protobuf.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace berth::net {
namespace {

constexpr size_t kPrefixSize = 5;  // A gRPC frame's prefix: the compression flag and the message length.

}  // namespace

Result<ProtoFields> DecodeProto(const std::string& message) try {
  ProtoFields fields;
  for (protozero::pbf_reader reader(message); reader.next();) {
    const auto field = static_cast<int>(reader.tag());
    if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      fields.texts[field].push_back(reader.get_string());
    } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      fields.numbers[field] = reader.get_int64();
    } else {
      reader.skip();
    }
  }
  return fields;
} catch (const protozero::exception& error) {
  return Fail("the message is broken: {}", error.what());
}

std::string EncodeProto(const std::vector<std::pair<int, std::string>>& texts,
                        const std::vector<std::pair<int, std::int64_t>>& numbers) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const auto& [field, text] : texts) writer.add_string(field, text);
  for (const auto& [field, number] : numbers) writer.add_int64(field, number);
  return message;
}

std::string EncodeMapEntry(int field, const std::string& key, const std::string& value) {
  return EncodeProto({{field, EncodeProto({{MapEntry::kKey, key}, {MapEntry::kValue, value}})}});
}

std::string GrpcFrame(std::string_view message) {
  std::string frame(kPrefixSize, '\0');
  for (size_t i = 1; i < kPrefixSize; ++i) frame[i] = static_cast<char>(message.size() >> (8 * (kPrefixSize - 1 - i)));
  return frame.append(message);
}

Result<std::string> OpenGrpcFrame(const std::string& frame) {
  std::string message = frame.substr(std::min(kPrefixSize, frame.size()));
  if (GrpcFrame(message) != frame) return Fail("that is not one uncompressed message");
  return message;
}

}  // namespace berth::net
