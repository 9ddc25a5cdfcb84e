// The frame that kiln's JSON files share: a format, its version, and errors that name the file.
#pragma once

#if !__has_include(<nlohmann/json.hpp>)
#error "kiln: <kiln/bench.hpp> needs nlohmann-json. Install nlohmann-json3-dev"
#endif

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include <kiln/bench/output/text.hpp>
#include <kiln/core/callback.hpp>

namespace kiln::bench::detail {

using Json = nlohmann::ordered_json;

inline std::string text_of(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

/// Other programs may write the number 32 as 32.0.
inline std::string parameter_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  std::string text = text_of(value);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return text;
}

/// A value in a file, with its path, such as "results[2].median", for messages.
class JsonCursor {
 public:
  explicit JsonCursor(const Json& value, std::string path = "")
      : value_(value), path_(std::move(path)) {}

  bool has(const char* key) const { return value_.contains(key) && !value_[key].is_null(); }

  JsonCursor operator[](const char* key) const {
    expect(value_.is_object(), "an object");
    std::string path = concat({path_, path_.empty() ? "" : ".", key});
    if (!value_.contains(key)) fail<Error>({path, " is missing"});
    return JsonCursor(value_[key], std::move(path));
  }

  std::vector<JsonCursor> items() const {
    expect(value_.is_array(), "a list");
    std::vector<JsonCursor> cursors;
    for (const Json& item : value_)
      cursors.emplace_back(item, concat({path_, "[", cursors.size(), "]"}));
    return cursors;
  }

  void read(std::string& text) const {
    expect(value_.is_string(), "text");
    text = value_.get<std::string>();
  }

  void read(bool& flag) const {
    expect(value_.is_boolean(), "true or false");
    flag = value_.get<bool>();
  }

  template <class Number>
    requires std::is_arithmetic_v<Number>
  void read(Number& number) const {
    const double value = value_.is_number() ? value_.get<double>() : -1;
    expect(value >= 0, "a number from 0 up");
    // Rates and scales that are worked out from these cannot overflow.
    expect(value == 0 || (value >= 1e-30 && value <= 1e30), "0, or from 1e-30 to 1e30");
    if constexpr (std::is_integral_v<Number>) {
      expect(value == std::floor(value) &&
                 value < static_cast<double>(std::numeric_limits<Number>::max()),
             "a whole number in range");
    }
    number = static_cast<Number>(value);
  }

  void read(Parameters& parameters) const {
    expect(value_.is_object(), "an object");
    for (const auto& [name, value] : value_.items()) {
      JsonCursor(value, concat({path_, ".", name}))
          .expect(value.is_primitive(), "text or a number");
      parameters.push_back({name, parameter_text(value)});
    }
  }

  template <class Enum, std::size_t N>
  void read(Enum& choice, const std::array<std::string_view, N>& names) const {
    std::string name, known;
    read(name);
    for (const std::string_view each : names) append_item(known, {each});
    const auto found = std::ranges::find(names, name);
    expect(found != names.end(), "one of " + known);
    choice = static_cast<Enum>(found - names.begin());
  }

 private:
  void expect(bool holds, std::string_view wanted) const {
    if (holds) return;
    const std::string found = value_.is_primitive() ? text_of(value_).substr(0, 40)
                              : value_.is_array()   ? "a list"
                                                    : "an object";
    fail<Error>({path_, " is ", found, ", but it must be ", wanted});
  }

  const Json& value_;
  std::string path_;
};

/// A value is a JSON number only where that reads back as the same text.
inline Json json_of(const Parameters& parameters) {
  Json object = Json::object();
  for (const auto& [name, value] : parameters) {
    const Json number = number_in(value) ? Json::parse(value, nullptr, false) : Json();
    object[name] = number.is_number() && parameter_text(number) == value ? number : Json(value);
  }
  return object;
}

struct JsonFormat {
  const char* name;
  int version;  ///< Files are written in this version. Earlier ones are read too.

  Json start() const { return {{"format", name}, {"version", version}}; }

  /// Calls `use` with the file's root, once that is known to be of this format.
  void read(const std::string& path, Callback<void(const JsonCursor&)> use) const {
    try {
      const Json root = parse(path);
      check(root);
      use(JsonCursor(root));
    } catch (const Error& error) {
      fail<Error>({"cannot read \"", path, "\": ", printable(error.what())});
    }
  }

 private:
  /// Copying a value takes a frame of the stack for each level, so deep ones are refused. The
  /// parser could do that in a callback, but then takes quadratic time over a list of objects.
  static std::string read_text(const std::string& path) {
    constexpr int deepest = 100;
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                               std::fclose);
    if (!file) fail<Error>({std::strerror(errno)});
    std::string text;
    int depth = 0;
    bool is_quoted = false, is_escaped = false;
    for (int letter = 0; (letter = ::getc_unlocked(file.get())) != EOF;) {
      text += static_cast<char>(letter);
      if (letter == '\0') break;  // No JSON has one, and a device may never end.
      if (std::exchange(is_escaped, false)) continue;
      is_quoted ^= letter == '"';
      is_escaped = is_quoted && letter == '\\';
      if (is_quoted) continue;
      if (letter == ']' || letter == '}') --depth;
      if ((letter == '[' || letter == '{') && ++depth > deepest)
        fail<Error>({"its values nest more than ", deepest, " deep"});
    }
    if (std::ferror(file.get()) != 0) fail<Error>({std::strerror(errno)});
    return text;
  }

  static Json parse(const std::string& path) {
    const std::string text = read_text(path);
    if (text.empty()) fail<Error>({"it is empty"});
    if (text[0] == '\xff' || text[0] == '\xfe') fail<Error>({"it is not UTF-8. Save it as that"});
    try {
      return Json::parse(text);
    } catch (const Json::exception& error) {
      const auto* syntax = dynamic_cast<const Json::parse_error*>(&error);
      const std::string_view cause = error.what();  // It starts with the library's code for it.
      fail<Error>({syntax != nullptr && syntax->byte > text.size() ? "it is cut short ("
                                                                   : "it is not JSON (",
                   cause.substr(cause.find("] ") + 2, 200), ")"});
    }
  }

  void check(const Json& root) const {
    if (!root.contains("format") || !root["format"].is_string())
      fail<Error>({"it is JSON, but not a ", name, " file: it has no \"format\""});
    if (root["format"] != name)
      fail<Error>({"its format is ", text_of(root["format"]), ", not \"", name, "\""});
    int found = 0;
    JsonCursor(root)["version"].read(found);
    if (found == 0) fail<Error>({"its version is 0, but the first is 1"});
    if (found > version) {
      fail<Error>({"it has version ", found, " of its format, and this kiln reads up to ", version,
                   ". Use a newer kiln"});
    }
  }
};

}  // namespace kiln::bench::detail
