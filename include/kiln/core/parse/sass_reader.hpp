// Counts the opcodes in what nvdisasm prints.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <kiln/core/resources.hpp>

namespace kiln::detail {

class SassReader {
 public:
  explicit SassReader(const std::string& listing) {
    std::istringstream lines(listing);
    for (std::string line; std::getline(lines, line);) read_line(line);
    // Each function ends in a branch to itself and in padding, which never run.
    for (std::size_t k = 0; k < code_.size(); ++k) {
      const bool follows_padding = k > 0 && code_[k - 1].is_padding;
      code_[k].is_padding =
          target_of(code_[k]) == k || (follows_padding && code_[k].opcode == "NOP");
    }
  }

  Instructions count() const {
    std::set<std::size_t> all, timed;
    std::set<unsigned long> regions;
    for (std::size_t k = 0; k < code_.size(); ++k) {
      if (!code_[k].is_padding) all.insert(k);
      // A region in an unrolled loop has several copies, and one inside another is counted already.
      const unsigned long mark = mark_of(code_[k]);
      if (mark != 0 && mark % 2 == 0 && regions.insert(mark).second && !timed.contains(k))
        timed.merge(find_region(k));
    }
    return {tally(all), tally(timed)};
  }

 private:
  struct Instruction {
    std::string opcode, operands;
    bool is_predicated = false;
    bool is_padding = false;
  };

  /// An instruction is as in `/*0040*/ @!P0 BRA `(.L_x_1) ;`.
  void read_line(const std::string& line) {
    std::istringstream words(line);
    std::string word;
    words >> word;
    if (word.ends_with(':')) labels_[word.substr(0, word.size() - 1)] = code_.size();
    if (!word.starts_with("/*") || !word.ends_with("*/")) return;
    Instruction next;
    words >> next.opcode;
    next.is_predicated = next.opcode.starts_with('@');
    if (next.is_predicated) words >> next.opcode;
    if (next.opcode.ends_with(';')) next.opcode.pop_back();
    std::getline(words, next.operands);
    if (!next.opcode.empty() && !next.opcode.starts_with('.')) code_.push_back(std::move(next));
  }

  /// Past the end, unless it is a branch or a call.
  std::size_t target_of(const Instruction& instruction) const {
    const std::string& text = instruction.operands;
    const std::size_t open = text.find("`(");
    const bool jumps =
        instruction.opcode.starts_with("BRA") || instruction.opcode.starts_with("CALL");
    if (!jumps || open == std::string::npos) return code_.size();
    const auto found = labels_.find(text.substr(open + 2, text.find(')', open) - open - 2));
    return found != labels_.end() ? found->second : code_.size();
  }

  /// See `timing_snippet`. It is 0 for any other instruction.
  static unsigned long mark_of(const Instruction& instruction) {
    if (instruction.opcode != "PMTRIG") return 0;
    return std::strtoul(instruction.operands.c_str(), nullptr, 16);
  }

  bool reads_clock(std::size_t k) const {
    return code_[k].operands.find("SR_CLOCKLO") != std::string::npos;
  }

  /// Follows the branches from a region's first read of the clock to its last.
  std::set<std::size_t> find_region(std::size_t start) const {
    const unsigned long last_mark = mark_of(code_[start]) + 1;
    std::set<std::size_t> ends, found;
    for (std::size_t k = 0, clock = 0; k < code_.size(); ++k) {
      if (reads_clock(k)) clock = k;
      if (mark_of(code_[k]) == last_mark) ends.insert(clock);
    }
    while (start < code_.size() && !reads_clock(start)) ++start;
    for (std::vector pending{start + 1}; !pending.empty();) {
      const std::size_t k = pending.back();
      pending.pop_back();
      if (k >= code_.size() || ends.contains(k) || !found.insert(k).second) continue;
      const Instruction& instruction = code_[k];
      pending.push_back(target_of(instruction));
      const bool is_jump =
          instruction.opcode == "BRA" && instruction.operands.find(',') == std::string::npos;
      if (instruction.is_predicated ||
          !(is_jump || instruction.opcode == "EXIT" || instruction.opcode.starts_with("RET")))
        pending.push_back(k + 1);
    }
    return found;
  }

  OpcodeCounts tally(const std::set<std::size_t>& places) const {
    std::map<std::string, int> counts;
    for (const std::size_t k : places) ++counts[code_[k].opcode];
    OpcodeCounts result{{counts.begin(), counts.end()}};
    std::ranges::sort(result.all, [](const auto& a, const auto& b) {
      return a.second != b.second ? a.second > b.second : a.first < b.first;
    });
    return result;
  }

  std::vector<Instruction> code_;
  std::map<std::string, std::size_t> labels_;
};

}  // namespace kiln::detail
