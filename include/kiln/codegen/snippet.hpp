// A piece of prelude.
#pragma once

#include <array>
#include <string_view>

namespace kiln::detail {

/// A `string_view` that is cheap to compile. In g++ 12, `string_view` measures a constant by
/// interpreting a loop over its letters, which for all snippets takes a tenth of the time to parse
/// kiln.
struct SourceText : std::string_view {
  constexpr SourceText() = default;
  constexpr SourceText(std::string_view text) : std::string_view(text) {}
  constexpr SourceText(const char* text) : std::string_view(text, __builtin_strlen(text)) {}
};

/// Definitions that an operation or a type needs. A kernel's source holds only those that it uses.
struct Snippet {
  SourceText name;    ///< Unique among snippets.
  SourceText cuda{};  ///< Empty if CUDA has it built in.
  SourceText cpu{};   ///< For the host compiler. If left out, rather than "", `cuda` serves.
  std::array<const Snippet*, 4> needs{};

  constexpr std::string_view for_cpu() const { return cpu.data() != nullptr ? cpu : cuda; }
};

}  // namespace kiln::detail
