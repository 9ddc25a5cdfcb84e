// A piece of prelude.
#pragma once

#include <array>
#include <optional>
#include <string_view>

namespace kiln::detail {

/// Definitions that an operation or a type needs. A kernel's source holds only those that it uses.
struct Snippet {
  std::string_view name;                  ///< Unique among snippets.
  std::string_view cuda{};                ///< Empty if CUDA has it built in.
  std::optional<std::string_view> cpu{};  ///< For the host compiler, if it can't take `cuda`.
  std::array<const Snippet*, 4> needs{};
};

}  // namespace kiln::detail
