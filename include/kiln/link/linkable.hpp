// `Linkable`: device code from a file or from memory.
#pragma once

#include <strings.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <kiln/core/os/files.hpp>
#include <kiln/link/loaded_module.hpp>

namespace kiln {

enum class CodeKind { cu, ptx, cubin, fatbin, object, archive, lto_ir };

struct LinkOptions {
  std::vector<std::string> include_paths{};  ///< After the file's own folder.
  std::vector<std::string> defines{};        ///< Each is "NAME" or "NAME=value".
  /// More flags for a .cu input on a GPU, such as "--std=c++17". The CPU device ignores them.
  std::vector<std::string> nvrtc_flags{};
  /// Runs once for each module that holds this code, before any of its kernels.
  std::function<void(const LoadedModule&)> on_load{};
  /// Runs once for each of those modules, when the program exits or its device is reset.
  std::function<void(const LoadedModule&)> on_unload{};
};

namespace detail {

/// In the order of `CodeKind`.
inline constexpr std::array code_extensions{".cu", ".ptx", ".cubin", ".fatbin",
                                            ".o",  ".a",   ".ltoir"};

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

inline std::string without_byte_order_mark(std::string text) {
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

inline CodeKind kind_of_file(const std::string& path, SourceLocation where) {
  const char* const extension = &path[std::min(path.rfind('.'), path.size())];
  std::string known;
  for (std::size_t k = 0; k < code_extensions.size(); ++k) {
    if (::strcasecmp(extension, code_extensions[k]) == 0) return static_cast<CodeKind>(k);
    append_item(known, {code_extensions[k]});
  }
  fail<CompileError>(where, {"cannot link \"", path, "\": its name must end in one of ", known,
                             ". For any other, read it and use Linkable::from_memory"});
}

/// Numbers the inputs that have callbacks.
struct CallbackSerials {
  std::atomic<int> last{0};
};

struct LinkInput {
  LinkInput(CodeKind code_kind, std::string content, std::string file, LinkOptions chosen,
            SourceLocation place)
      : kind(code_kind),
        bytes(std::move(content)),
        path(std::move(file)),
        options(std::move(chosen)),
        where(place) {
    if (kind == CodeKind::cu || kind == CodeKind::ptx) tidy_text();
    if (bytes.empty()) fail<CompileError>(where, {"cannot link ", name(), ": it is empty"});
    for (std::string& folder : options.include_paths) {
      append(given_folders, {folder, "\n"});
      folder = absolute_path(folder);
    }
    if (options.on_load || options.on_unload) serial = ++process_wide<CallbackSerials>().last;
  }

  /// Where `#include` looks for the user's own headers, in order.
  std::vector<std::string> user_folders() const {
    std::vector<std::string> folders = options.include_paths;
    if (!path.empty()) folders.insert(folders.begin(), std::filesystem::path(path).parent_path());
    return folders;
  }

  /// For messages.
  std::string name() const {
    if (!path.empty()) return concat({"\"", path, "\""});
    return concat({"the ", code_extensions[static_cast<std::size_t>(kind)], " code from ", where});
  }

  CodeKind kind;
  std::string bytes;
  std::string path;  ///< Absolute, or empty.
  LinkOptions options;
  /// The include paths as the user wrote them, which stay the same when the program is moved.
  std::string given_folders;
  SourceLocation where;
  int serial = 0;  ///< Keeps apart the modules of inputs that differ only in their callbacks.

 private:
  void tidy_text() {
    bytes = without_byte_order_mark(std::move(bytes));
    bytes.erase(bytes.find_last_not_of('\0') + 1);
    if (bytes.find('\0') != std::string::npos) {
      fail<CompileError>(
          where, {"cannot link ", name(),
                  ": it holds zero bytes, so it is binary or UTF-16. Save it as UTF-8 text"});
    }
  }
};

}  // namespace detail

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
