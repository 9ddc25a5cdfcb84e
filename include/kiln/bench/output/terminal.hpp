// Tables in aligned columns, and a line of progress.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include <kiln/bench/output/text.hpp>

namespace kiln::bench::detail {

class Table {
 public:
  enum Side { left, right };

  struct Column {
    std::string heading;
    Side side = left;
  };

  explicit Table(std::vector<Column> columns) : columns_(std::move(columns)), rows_(1) {
    for (const Column& column : columns_) rows_.front().push_back(column.heading);
  }

  void add(std::vector<std::string> cells) {
    for (std::string& cell : cells) cell = printable(std::move(cell));
    rows_.push_back(std::move(cells));
  }

  /// A column that has only its heading is left out.
  std::string text() const {
    std::vector<std::string> lines(rows_.size());
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      std::size_t width = 0;
      for (std::size_t row = 1; row < rows_.size(); ++row)
        width = std::max(width, width_of(rows_[row][column]));
      if (width == 0) continue;
      width = std::max(width, width_of(columns_[column].heading));
      for (std::size_t row = 0; row < rows_.size(); ++row) {
        const std::string& cell = rows_[row][column];
        const std::string gap(width - width_of(cell), ' ');
        lines[row] += (columns_[column].side == left ? cell + gap : gap + cell) + "  ";
      }
    }
    std::string text;
    for (std::string& line : lines)
      append(text, {line.erase(line.find_last_not_of(' ') + 1), "\n"});
    return text;
  }

 private:
  std::vector<Column> columns_;
  std::vector<std::vector<std::string>> rows_;
};

/// A line that shows how far a long run has come, if standard error is a terminal.
class Progress : Immovable {
 public:
  /// `in_logs_too` prints a line at each tenth of the steps if standard error is not a terminal.
  enum Where { on_terminals, in_logs_too };

  Progress(std::string title, std::size_t steps, Where where = on_terminals)
      : title_(std::move(title)), steps_(steps), where_(where) {}
  ~Progress() { show(""); }

  void begin_step(const std::string& label) {
    const std::string line =
        concat({"[", ++begun_, "/", steps_, "] ", printable(joined(title_, label))});
    show(line);
    const bool starts_tenth =
        where_ == in_logs_too && begun_ * 10 / steps_ != (begun_ - 1) * 10 / steps_;
    if (starts_tenth && ::isatty(STDERR_FILENO) == 0) std::fprintf(stderr, "%s\n", line.c_str());
  }

 private:
  /// Wrapping is off meanwhile, since only the last row of a wrapped line could be cleared.
  static void show(const std::string& line) {
    if (::isatty(STDERR_FILENO) != 0)
      std::fprintf(stderr, "\r\033[K\033[?7l%s\033[?7h\r", line.c_str());
  }

  std::string title_;
  std::size_t steps_;
  Where where_;
  std::size_t begun_ = 0;
};

}  // namespace kiln::bench::detail
