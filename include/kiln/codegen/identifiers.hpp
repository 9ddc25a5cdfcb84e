// Identifiers for the printed source. Users' names are kept as far as C++ allows.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <kiln/core/callback.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
constexpr bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr bool is_word(char letter) {
  return is_digit(letter) || is_lower(letter) || is_upper(letter) || letter == '_';
}

/// Whether a compiler, or the prelude, may have its own meaning for `name`.
inline bool is_reserved(std::string_view name) {
  // clang-format off
  constexpr std::string_view words =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t"
      " char16_t char32_t class co_await co_return co_yield compl concept const const_cast"
      " consteval constexpr constinit continue decltype default delete do double dynamic_cast else"
      " enum explicit export extern false float for friend goto if inline int long mutable"
      " namespace new noexcept not not_eq nullptr operator or or_eq private protected public"
      " register reinterpret_cast requires restrict return short signed sizeof static"
      " static_assert static_cast struct switch template this thread_local throw true try typedef"
      " typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq"
      " linux unix threadIdx blockIdx blockDim gridDim warpSize ";
  // clang-format on
  const bool looks_like_macro = name.size() > 3 && std::none_of(name.begin(), name.end(), is_lower);
  return looks_like_macro || name.starts_with("kiln_") || name.starts_with("cuda") ||
         words.find(concat({" ", name, " "})) != std::string_view::npos;
}

/// The closest thing to `text` that is a safe identifier.
inline std::string identifier(std::string_view text) {
  std::string name;
  for (const char letter : text) {
    const bool separates = !is_word(letter) || letter == '_';
    if (!separates) name += letter;
    if (separates && !name.empty() && name.back() != '_') name += '_';
  }
  if (name.empty() || is_digit(name.front()) || is_reserved(name)) name.insert(0, "my_");
  return name;
}

/// Hands out names that differ from all that are in use.
class NameScope {
 public:
  /// Keeps every identifier in `code` from being hidden by a variable.
  void reserve_words(std::string_view code) {
    for (auto first = code.begin(); first != code.end();) {
      const auto last = std::find_if_not(first, code.end(), is_word);
      if (last != first) is_taken_[std::string(first, last)] = 1;
      first = std::find_if(last, code.end(), is_word);
    }
  }

  std::string unique(const std::string& wanted) {
    std::string name = wanted;
    while (std::exchange(is_taken_[name], 1) != 0) {
      name = concat({wanted, wanted.ends_with('_') ? "" : "_", ++repeats_[wanted] + 1});
    }
    handed_out_.push_back(name);
    return name;
  }

  /// `prefix` and the next number.
  std::string numbered(std::string_view prefix) {
    return unique(concat({prefix, numbers_[std::string(prefix)]++}));
  }

  /// Names that are handed out during `inside` are free again afterwards.
  void nest(Callback<void()> inside) {
    const std::size_t outer = handed_out_.size();
    inside();
    for (; handed_out_.size() > outer; handed_out_.pop_back()) is_taken_[handed_out_.back()] = 0;
  }

 private:
  std::unordered_map<std::string, int> is_taken_, repeats_, numbers_;
  std::vector<std::string> handed_out_;
};

}  // namespace kiln::detail
