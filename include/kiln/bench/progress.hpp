// A line that shows how far a long run has come, if standard error is a terminal.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include <kiln/bench/wording.hpp>

namespace kiln::bench::detail {

class Progress {
 public:
  Progress(std::string title, std::size_t steps) : title_(std::move(title)), steps_(steps) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { show(""); }

  void begin_step(const std::string& label) {
    show(concat({"[", ++begun_, "/", steps_, "] ", printable(joined(title_, label))}));
  }

 private:
  /// Wrapping is off meanwhile, since only the last row of a wrapped line could be cleared.
  static void show(const std::string& line) {
    if (::isatty(STDERR_FILENO) != 0)
      std::fprintf(stderr, "\r\033[K\033[?7l%s\033[?7h\r", line.c_str());
  }

  std::string title_;
  std::size_t steps_;
  std::size_t begun_ = 0;
};

}  // namespace kiln::bench::detail
