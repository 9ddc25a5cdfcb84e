// NVRTC refuses a header that starts with a byte order mark, though nvcc takes it. So it is shown
// a view of the file system in which such headers are clean copies, and all else is a symlink.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include <kiln/codegen/line_directive.hpp>
#include <kiln/core/os/subprocess.hpp>
#include <kiln/link/linkable.hpp>

namespace kiln::detail {

class HeaderOverlay {
 public:
  /// Where NVRTC should look in place of `folder`.
  std::string view_of(const std::string& folder) const {
    return root_ ? root_->path() + real_path(folder) : folder;
  }

  /// `text`, with the true paths in place of the overlay's.
  std::string with_true_paths(std::string text) const {
    return root_ ? replace_all(text, root_->path(), "") : text;
  }

  /// Makes a clean copy of each header that NVRTC's log refuses for its mark. False if none is new.
  bool copy_refused_headers(std::string_view log) {
    bool has_changed = false;
    for (std::size_t end = 0; (end = log.find("(1): error", end)) != log.npos; ++end) {
      const std::size_t start = log.rfind('\n', end) + 1;
      const std::string path = real_path(std::string(log.substr(start, end - start)));
      const std::string text = read_file(path).value_or("");
      if (!text.starts_with(byte_order_mark) || !copied_.insert(path).second) continue;
      replace(path, concat({line_directive({path.c_str(), 1}), without_byte_order_mark(text)}));
      has_changed = true;
    }
    return has_changed;
  }

 private:
  /// Each folder above `path` becomes a real one first, so that nothing is written through a link.
  void replace(const std::string& path, std::string_view text) {
    if (!root_) root_.emplace();
    for (std::size_t end = 0; end != path.npos; end = path.find('/', end + 1)) {
      const std::string folder = path.substr(0, end);
      if (!copied_.insert(folder).second) continue;
      if (!folder.empty()) root_->make_folder(folder);
      for_each_path(folder + "/", [&](const std::string& entry, const struct stat& /*status*/) {
        [[maybe_unused]] const int status = ::symlink(entry.c_str(), root_->path(entry).c_str());
      });
    }
    ::unlink(root_->path(path).c_str());
    root_->write(path, text);
  }

  std::optional<ScratchFolder> root_;  ///< Stands for "/".
  std::set<std::string> copied_;       ///< Headers and folders.
};

}  // namespace kiln::detail
