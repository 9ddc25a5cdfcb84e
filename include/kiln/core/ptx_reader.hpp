// The instructions of a PTX module, as views of its text.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

struct PtxInstruction {
  std::string_view text;       ///< From its predicate or opcode to its semicolon.
  std::string_view predicate;  ///< Such as "@!%p1", or empty.
  std::string_view opcode;     ///< Such as "max.s32".
  /// Each element of a vector is an operand, and so is each side of `p|q`.
  std::vector<std::string_view> operands;
  std::size_t results = 0;    ///< How many operands come before the first comma outside a vector.
  int function = 0;           ///< Each function has its own register names.
  bool is_in_kernel = false;  ///< And not in a device function.

  bool is(std::string_view name) const { return opcode.substr(0, opcode.find('.')) == name; }
  bool has(std::string_view modifier) const { return opcode.find(modifier) != opcode.npos; }
  /// The type of its sources, such as "s32".
  std::string_view type() const {
    const std::string_view bare =
        opcode.substr(0, opcode.size() - (opcode.ends_with(".relu") ? 5 : 0));
    return bare.substr(bare.rfind('.') + 1);
  }
  bool has_floats() const { return has(".f") || has(".bf"); }
  bool is_32_bit_integer() const { return type() == "s32" || type() == "u32" || type() == "b32"; }
};

/// Turns comments and strings to spaces, so that all else keeps its offset.
inline std::string blank_comments(std::string ptx) {
  for (std::size_t at = 0; (at = ptx.find_first_of("/\"", at)) != ptx.npos; ++at) {
    const std::string_view close = ptx[at] == '"'       ? "\""
                                   : ptx[at + 1] == '/' ? "\n"
                                   : ptx[at + 1] == '*' ? "*/"
                                                        : "";
    if (close.empty()) continue;
    const std::size_t found = ptx.find(close, at + (close == "\"" ? 1 : 2));
    const std::size_t size = (found == ptx.npos ? ptx.size() : found + close.size()) - at;
    ptx.replace(at, size, size, ' ');
    at += size - 1;
  }
  return ptx;
}

inline void read_operands(std::string_view list, PtxInstruction& instruction) {
  constexpr std::string_view separators = " \t\r\n,{}|";
  const std::size_t first = list.find_first_not_of(" \t\r\n");
  if (first == list.npos) return;
  const std::size_t results_end = list.find(list[first] == '{' ? '}' : ',');
  for (std::size_t at = first; (at = list.find_first_not_of(separators, at)) != list.npos;) {
    const std::size_t end = list[at] == '[' ? std::min(list.find(']', at), list.size() - 1) + 1
                                            : list.find_first_of(separators, at);
    instruction.operands.push_back(list.substr(at, end - at));
    if (at < results_end) ++instruction.results;
    at = end;
  }
}

/// Those instructions that have a type or a modifier. `ptx` comes from `blank_comments`.
inline std::vector<PtxInstruction> read_instructions(std::string_view ptx) {
  constexpr std::string_view separators = " \t\r\n,;:(){}[]";
  std::vector<PtxInstruction> all;
  std::string_view predicate;
  int function = 0;
  bool is_in_kernel = false;
  for (std::size_t at = 0; (at = ptx.find_first_not_of(separators, at)) != ptx.npos;) {
    const std::string_view word = ptx.substr(at, ptx.find_first_of(separators, at) - at);
    if (word.ends_with(".func") || word.ends_with(".entry")) {
      ++function;
      is_in_kernel = word.ends_with(".entry");
    }
    if (word[0] < 'a' || word[0] > 'z' || word.find('.') == word.npos) {
      predicate = word[0] == '@' ? word : "";
      at += word.size();
      continue;
    }
    const std::size_t end = ptx.find(';', at);
    if (end == ptx.npos) break;
    const std::size_t opcode_end = ptx.find_first_of(" \t\r\n{[%;", at);
    const char* start = predicate.empty() ? word.data() : predicate.data();
    all.push_back({{start, ptx.data() + end + 1},
                   predicate,
                   ptx.substr(at, opcode_end - at),
                   {},
                   0,
                   function,
                   is_in_kernel});
    read_operands(ptx.substr(opcode_end, end - opcode_end), all.back());
    predicate = {};
    at = end;
  }
  return all;
}

}  // namespace kiln::detail
