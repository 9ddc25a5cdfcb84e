// `Linkable`: device code from a file or from memory.
#pragma once

#include <cerrno>
#include <cstring>
#include <memory>
#include <span>
#include <string>

#include <kiln/link/input.hpp>

namespace kiln {

/// Device code to link. Copies share it.
class Linkable {
  using Where = detail::SourceLocation;

 public:
  /// Reads a file now. Its extension gives its kind.
  template <class Path>
    requires std::is_convertible_v<const Path&, std::string>
  Linkable(const Path& path, LinkOptions options = {}, Where where = Where::current())
      : input_(read(path, std::move(options), where)) {}

  static Linkable from_memory(CodeKind kind, std::string_view code, LinkOptions options = {},
                              Where where = Where::current()) {
    return Linkable(std::make_shared<const detail::LinkInput>(kind, std::string(code), "",
                                                              std::move(options), where));
  }

  static Linkable from_memory(CodeKind kind, std::span<const std::byte> code,
                              LinkOptions options = {}, Where where = Where::current()) {
    return from_memory(kind,
                       std::string_view(reinterpret_cast<const char*>(code.data()), code.size()),
                       std::move(options), where);
  }

 private:
  using Input = std::shared_ptr<const detail::LinkInput>;

  explicit Linkable(Input input) : input_(std::move(input)) {}

  static Input read(const std::string& path, LinkOptions options, Where where) {
    using namespace detail;
    const CodeKind kind = kind_of_file(path, where);
    std::string absolute = absolute_path(path);
    errno = 0;
    std::optional<std::string> bytes = read_file(absolute);
    if (!bytes) {
      fail<CompileError>(where, {"cannot read \"", absolute, "\" to link it: ",
                                 errno != 0 ? std::strerror(errno) : "it is not a plain file"});
    }
    return std::make_shared<const LinkInput>(kind, std::move(*bytes), std::move(absolute),
                                             std::move(options), where);
  }

  friend const Input& input_of(const Linkable& code) { return code.input_; }

  Input input_;
};

}  // namespace kiln
