// What changed since a kernel was last built, for the log and for hints.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>
#include <string_view>

#include <kiln/core/cache.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// The first line in which two texts differ, as in "`a = 1;` became `a = 2;`".
inline std::string first_difference(std::string_view before, std::string_view after) {
  std::size_t at = 0;
  while (at < before.size() && at < after.size() && before[at] == after[at]) ++at;
  const auto line = [at](std::string_view text) {
    constexpr std::size_t margin = 80;
    const std::size_t start =
        std::min(text.find_first_not_of(' ', text.substr(0, at).rfind('\n') + 1), at);
    const std::size_t end = std::min(text.find('\n', at), text.size());
    const std::size_t first = std::max(start, at - std::min(at, margin));
    const std::size_t last = std::min(end, at + margin);
    return concat(
        {first > start ? "..." : "", text.substr(first, last - first), last < end ? "..." : ""});
  };
  return concat({"`", line(before), "` became `", line(after), "`"});
}

/// Remembers the last build under each topic, so that the next can say what changed.
class BuildHistory {
 public:
  struct Change {
    int builds = 0;          ///< Under this topic, with the new one.
    std::string difference;  ///< Empty for the first.
  };

  Change add(std::string_view topic, std::string text) {
    const auto kept = latest_.find_or_make(std::string(topic), [] { return Latest(); });
    const std::lock_guard lock(mutex_);
    Latest& latest = *kept;
    const bool differs = latest.builds > 0 && latest.text != text;
    Change change{++latest.builds, differs ? first_difference(latest.text, text) : ""};
    latest.text = std::move(text);
    return change;
  }

 private:
  struct Latest {
    int builds = 0;
    std::string text;
  };

  std::mutex mutex_;
  Cache<std::string, Latest, kept_kernels> latest_;
};

}  // namespace kiln::detail
