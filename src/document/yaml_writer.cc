#include <yaml.h>

#include "base/printable.h"
#include "document/encoding.h"
#include "document/yaml.h"

namespace berth::inline document {
namespace {

class Writer {
 public:
  Writer() {
    yaml_emitter_initialize(&emitter_);
    yaml_emitter_set_output(&emitter_, Collect, &out_);
    yaml_emitter_set_unicode(&emitter_, 1);
    yaml_emitter_set_width(&emitter_, -1);
  }
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { yaml_emitter_delete(&emitter_); }

  std::string WriteDocument(const Value& value) {
    Emit(yaml_stream_start_event_initialize, YAML_UTF8_ENCODING);
    Emit(yaml_document_start_event_initialize, nullptr, nullptr, nullptr, 1);
    Write(value);
    Emit(yaml_document_end_event_initialize, 1);
    yaml_emitter_flush(&emitter_);
    return std::move(out_);
  }

 private:
  static int Collect(void* out, unsigned char* data, size_t size) {
    static_cast<std::string*>(out)->append(reinterpret_cast<const char*>(data), size);
    return 1;
  }

  template <class Initialize, class... Args>
  void Emit(Initialize initialize, Args... args) {
    yaml_event_t event;
    if (initialize(&event, args...) != 0) yaml_emitter_emit(&emitter_, &event);
  }

  void WriteScalar(std::string text, yaml_scalar_style_t style) {
    Emit(yaml_scalar_event_initialize, nullptr, nullptr, reinterpret_cast<yaml_char_t*>(text.data()),
         static_cast<int>(text.size()), 1, 1, style);
  }

  void WriteString(const std::string& text) {
    // Time-like strings are quoted, since other YAML parsers read 12:30 as a number and 2026-01-01 as a date.
    const bool timelike = text.find_first_not_of("0123456789:-.TZ") == std::string::npos;
    yaml_scalar_style_t style = YAML_ANY_SCALAR_STYLE;
    if (text.find('\n') != std::string::npos) style = YAML_LITERAL_SCALAR_STYLE;
    if (timelike || Printable(text) != text || text == "<<" || text == "=" ||
        ResolvePlainScalar(text).type() != Value::Type::kString) {
      style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    }
    WriteScalar(MendUtf8(text), style);
  }

  void Write(const Value& value) {
    if (value.is_map()) {
      Emit(yaml_mapping_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_MAPPING_STYLE);
      for (size_t i = 0; i < value.keys().size(); ++i) {
        WriteString(value.keys()[i].name);
        Write(value.items()[i]);
      }
      Emit(yaml_mapping_end_event_initialize);
    } else if (value.is_list()) {
      Emit(yaml_sequence_start_event_initialize, nullptr, nullptr, 1, YAML_BLOCK_SEQUENCE_STYLE);
      for (const Value& item : value.items()) Write(item);
      Emit(yaml_sequence_end_event_initialize);
    } else if (value.type() == Value::Type::kString) {
      WriteString(value.text());
    } else {
      WriteScalar(value.is_null() ? "null" : value.text(), YAML_PLAIN_SCALAR_STYLE);
    }
  }

  yaml_emitter_t emitter_{};
  std::string out_;
};

}  // namespace

std::string ToYaml(const Value& value) { return Writer().WriteDocument(value); }

}  // namespace berth::inline document
