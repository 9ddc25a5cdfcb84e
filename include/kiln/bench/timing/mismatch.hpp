// Compares two copies of an array on the host, and describes the first element that differs.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/ast/type.hpp>
#include <kiln/bench/output/text.hpp>
#include <kiln/bench/timing/statistics.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/core/numbers/half.hpp>

namespace kiln::bench::detail {

/// One scalar inside an element, which may be a vector or a struct.
struct Component {
  const Type* type;
  std::size_t offset;
  std::string path;  ///< As in ".position[2]".

  bool is_floating() const { return type->is_float() || type->is_half_float(); }

  template <class T>
  T read(const char* element) const {
    T value{};
    std::memcpy(static_cast<void*>(&value), element + offset, std::min(sizeof value, type->size));
    return value;
  }

  double number(const char* element) const {
    if (*type == types::f16) return static_cast<float>(read<Half>(element));
    if (*type == types::bf16) return static_cast<float>(read<BFloat16>(element));
    return *type == types::f32 ? read<float>(element) : read<double>(element);
  }

  std::string text(const char* element) const {
    if (*type == types::f64) return shortest_text(number(element));
    if (is_floating()) return format_number(static_cast<float>(number(element)));
    if (*type == types::i128) return decimal(read<__int128_t>(element));
    if (*type == types::u128) return decimal(read<__uint128_t>(element));
    const auto bits = read<std::uint64_t>(element);
    const int unused = 64 - type->bits();
    return type->is_signed() ? decimal(static_cast<std::int64_t>(bits << unused) >> unused)
                             : decimal(bits);
  }

  /// Enough for sums that are taken in another order.
  double usual_tolerance() const {
    return *type == types::f64   ? 1e-10
           : *type == types::f32 ? 1e-4
           : *type == types::f16 ? 5e-3
                                 : 3e-2;
  }
};

inline void find_components(const Type& type, std::size_t offset, const std::string& path,
                            std::vector<Component>& components) {
  if (type.element != nullptr && !type.is_pointer()) {
    for (std::size_t k = 0; k < type.length(); ++k)
      find_components(*type.element, offset + k * type.element->size, concat({path, "[", k, "]"}),
                      components);
  } else if (!type.fields.empty()) {
    for (const Field& field : type.fields) {
      if (!field.is_gap())
        find_components(*field.type, offset + field.offset, concat({path, ".", field.name}),
                        components);
    }
  } else {
    components.push_back({&type, offset, path});
  }
}

/// The size of a typical value. A value near 0 may be what is left of large terms, so its error is
/// judged by this too.
inline double typical_magnitude(const Component& component, std::string_view elements,
                                std::size_t size) {
  constexpr std::size_t enough = 1021;
  const std::size_t count = elements.size() / size;
  std::vector<double> magnitudes;
  for (std::size_t k = 0; k < count; k += count / enough + 1) {
    const double magnitude = std::abs(component.number(&elements[k * size]));
    if (std::isfinite(magnitude)) magnitudes.push_back(magnitude);
  }
  return Distribution(std::move(magnitudes)).quantile(0.25);
}

inline std::string position_text(std::span<const Index> extents, Index position) {
  std::string text;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    append_item(text, {position / element_count(extents.subspan(axis + 1)) % extents[axis]});
  return concat({"(", text, ")"});
}

/// Empty if there is none. Integers must be equal, and a NaN matches only a NaN.
inline std::string first_mismatch(const Type& type, std::span<const Index> extents,
                                  std::string_view actual, std::string_view expected,
                                  std::optional<double> tolerance) {
  std::vector<Component> components;
  find_components(type, 0, "", components);
  for (const Component& component : components) {
    const bool is_floating = component.is_floating();
    const double allowed = tolerance.value_or(component.usual_tolerance());
    const double typical = is_floating ? typical_magnitude(component, expected, type.size) : 0;
    for (std::size_t at = 0; at < expected.size(); at += type.size) {
      const char *got = &actual[at], *wanted = &expected[at];
      if (std::memcmp(got + component.offset, wanted + component.offset, component.type->size) == 0)
        continue;
      if (is_floating) {
        const double a = component.number(got), b = component.number(wanted);
        if (std::isnan(a) && std::isnan(b)) continue;
        if (std::isfinite(b) && std::abs(a - b) <= allowed * (std::abs(b) + typical)) continue;
      }
      return concat({"element ", position_text(extents, static_cast<Index>(at / type.size)),
                     component.path, " is ", component.text(got), ", not ", component.text(wanted),
                     is_floating ? " (.tolerance is " + shortest_text(allowed) + ")" : ""});
    }
  }
  return "";
}

}  // namespace kiln::bench::detail
