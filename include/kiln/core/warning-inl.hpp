#pragma once

#include <cstdio>
#include <mutex>
#include <utility>

#include <kiln/core/cache.hpp>
#include <kiln/core/process_wide.hpp>
#include <kiln/core/warning.hpp>

namespace kiln {
namespace detail {

struct Warnings {
  std::mutex mutex;
  std::function<void(std::string_view)> handler;
  Cache<std::string, bool, kept_kernels> topics;
};

KILN_API void warn_once(std::string_view topic, Pieces message) {
  auto& warnings = process_wide<Warnings>();
  bool is_new = false;
  warnings.topics.find_or_make(std::string(topic), [&] { return is_new = true; });
  if (!is_new) return;
  std::unique_lock lock(warnings.mutex);
  const auto handler = warnings.handler;
  lock.unlock();  // The handler may use kiln.

  const std::string text = concat(message);
  if (handler) {
    handler(text);
  } else {
    std::fprintf(stderr, "kiln: warning: %s\n", text.c_str());
  }
}

KILN_API void warn(SourceLocation where, Pieces message) {
  const std::string text = concat({where, ": ", concat(message)});
  warn_once(text, {text});
}

KILN_API void log_line(Pieces message) {
  std::fprintf(stderr, "kiln: %s\n", concat(message).c_str());
}

}  // namespace detail

KILN_API void set_warning_handler(std::function<void(std::string_view)> handler) {
  auto& warnings = detail::process_wide<detail::Warnings>();
  const std::lock_guard lock(warnings.mutex);
  warnings.handler = std::move(handler);
}

}  // namespace kiln
