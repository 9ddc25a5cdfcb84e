// The instructions of a PTX module, as views of its text.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/core/text.hpp>

namespace kiln::detail {

struct PtxInstruction {
  std::string_view text;       ///< From its predicate or opcode to its semicolon.
  std::string_view predicate;  ///< Such as "@!%p1" or "@ ! p", or empty.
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

inline constexpr std::string_view ptx_spaces = " \t\r\n";

/// An operand may have spaces inside, as the constant expression `1 + 2` does.
inline void read_operands(std::string_view list, PtxInstruction& instruction) {
  const std::size_t first = list.find_first_not_of(ptx_spaces);
  if (first == list.npos) return;
  const std::size_t results_end = list.find(list[first] == '{' ? '}' : ',');
  for (std::size_t at = first; (at = list.find_first_not_of(" \t\r\n,{}|", at)) != list.npos;) {
    const bool is_result = at < results_end;
    const std::size_t end = list[at] == '[' ? std::min(list.find(']', at), list.size() - 1) + 1
                                            : list.find_first_of(is_result ? ",{}|" : ",{}", at);
    const std::string_view operand = list.substr(at, end - at);
    instruction.operands.push_back(operand.substr(0, operand.find_last_not_of(ptx_spaces) + 1));
    if (is_result) ++instruction.results;
    at = end;
  }
}

/// Whether an operand is a number, or an expression of numbers.
inline bool is_ptx_literal(std::string_view operand) {
  const std::size_t at = operand.find_first_not_of(" \t\r\n(+-~!");
  return at != operand.npos && (operand[at] == '.' || (operand[at] >= '0' && operand[at] <= '9'));
}

/// The bits of an integer in any base, or of a float in hexadecimal, such as `0f3F800000`. A
/// decimal float or an expression gives nothing.
inline std::optional<std::uint64_t> ptx_literal_bits(std::string_view text) {
  const bool has_minus = text.starts_with('-');
  if (has_minus) text.remove_prefix(1);
  if (text.ends_with('U')) text.remove_suffix(1);
  const auto has_prefix = [&](std::string_view letters) {
    return text.size() > 2 && text[0] == '0' && letters.find(text[1]) != letters.npos;
  };
  if (has_minus && has_prefix("fFdD")) return std::nullopt;
  const int base = has_prefix("xXfFdD")    ? 16
                   : has_prefix("bB")      ? 2
                   : text.starts_with('0') ? 8
                                           : 10;
  if (base == 16 || base == 2) text.remove_prefix(2);
  const std::optional<std::uint64_t> bits = whole_number(text, base);
  return bits && has_minus ? 0 - *bits : bits;
}

/// Those instructions that have a type or a modifier. `ptx` comes from `blank_comments`.
inline std::vector<PtxInstruction> read_instructions(std::string_view ptx) {
  constexpr std::string_view separators = " \t\r\n,;:(){}[]";
  std::vector<PtxInstruction> all;
  std::string_view predicate;
  int function = 0;
  bool is_in_kernel = false;
  for (std::size_t at = 0; (at = ptx.find_first_not_of(separators, at)) != ptx.npos;) {
    // Spaces may stand between a predicate's `@`, its `!` and its name.
    const std::size_t name = ptx[at] == '@' ? ptx.find_first_not_of(" \t\r\n!", at + 1) : at;
    const std::string_view word = ptx.substr(at, ptx.find_first_of(separators, name) - at);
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
