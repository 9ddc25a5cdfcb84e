// Named axes of values and of types, and `sweep`, which runs a benchmark at every point of them.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <kiln/bench/output/terminal.hpp>
#include <kiln/bench/output/text.hpp>
#include <kiln/bench/report.hpp>
#include <kiln/core/numbers/concepts.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::bench {
namespace detail {

/// As the compiler spells it, without kiln's namespace.
template <class T>
std::string type_name() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const std::size_t start = signature.find("T = ") + 4;
  const std::size_t end = std::min(signature.find(';', start), signature.size() - 1);
  std::string name(signature.substr(start, end - start));
  if constexpr (Integer<T> && !std::is_same_v<T, int> && !std::is_same_v<T, unsigned>) {
    // Compilers spell these types differently, and results are matched by name.
    name = concat({std::is_signed_v<T> ? "int" : "uint", 8 * sizeof(T), "_t"});
  }
  return name.starts_with("kiln::") ? name.substr(6) : name;
}

template <class T>
std::string value_text(const T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, Mode>) {
    return std::string(name_of(value));
  } else if constexpr (std::is_enum_v<T>) {
    return format_number(+static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (Arithmetic<T>) {
    return format_number(+value);
  } else if constexpr (std::is_same_v<T, Dim3>) {
    return describe(value);
  } else {
    static_assert(
        std::is_convertible_v<T, std::string_view>,
        "kiln: an axis holds numbers, bools, enums, text or Dim3. For other things, sweep "
        "over their names or their indices");
    return std::string(std::string_view(value));
  }
}

template <class T>
struct ValueAxis {
  std::string name;
  std::vector<T> values;

  std::size_t size() const { return values.size(); }

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const T& value : values) visit(value, value_text(value));
  }

  template <class Visit>
  void visit_one(std::size_t place, const Visit& visit) const {
    const T& value = values[place];
    visit(value);
  }
};

template <class... Ts>
struct TypeAxis {
  std::string name;

  std::size_t size() const { return sizeof...(Ts); }

  template <class Visit>
  void for_each(const Visit& visit) const {
    (visit(std::type_identity<Ts>{}, type_name<Ts>()), ...);
  }

  template <class Visit>
  void visit_one(std::size_t place, const Visit& visit) const {
    ((place-- == 0 ? visit(std::type_identity<Ts>{}) : void()), ...);
  }
};

template <class... Axes>
struct Space {
  std::tuple<Axes...> axes;

  /// Throws unless each axis has values, and a name of its own.
  std::size_t checked_size(SourceLocation where) const {
    std::size_t points = 1;
    DistinctTexts names;
    const auto check = [&](const auto& axis) {
      const std::size_t earlier = names.size();
      if (names.add(axis.name) < earlier)
        fail<Error>(where, {"two axes are named \"", axis.name, "\". Rename one"});
      if (axis.size() == 0) fail<Error>(where, {"the axis \"", axis.name, "\" has no values"});
      points *= axis.size();
    };
    std::apply([&](const auto&... each) { (check(each), ...); }, axes);
    return points;
  }

  /// Calls `visit(parameters, values...)` for each point. The last axis changes fastest.
  template <class Visit, class... Values>
  void for_each(const Visit& visit, const Parameters& parameters = {},
                const Values&... values) const {
    if constexpr (sizeof...(Values) == sizeof...(Axes)) {
      visit(parameters, values...);
    } else {
      const auto& axis = std::get<sizeof...(Values)>(axes);
      axis.for_each([&](const auto& value, std::string text) {
        Parameters longer = parameters;
        longer.push_back({axis.name, std::move(text)});
        this->for_each(visit, longer, values..., value);
      });
    }
  }

  /// Calls `visit(values...)` for the point that `for_each` has at this place, of `points` in all.
  template <class Visit, class... Values>
  void visit_one(std::size_t place, std::size_t points, const Visit& visit,
                 const Values&... values) const {
    if constexpr (sizeof...(Values) == sizeof...(Axes)) {
      visit(values...);
    } else {
      const auto& axis = std::get<sizeof...(Values)>(axes);
      const std::size_t inner = points / axis.size();
      axis.visit_one(place / inner, [&](const auto& value) {
        this->visit_one(place % inner, inner, visit, values..., value);
      });
    }
  }
};

template <class... Outer, class... Inner>
Space<Outer..., Inner...> operator*(const Space<Outer...>& outer, const Space<Inner...>& inner) {
  return {std::tuple_cat(outer.axes, inner.axes)};
}

}  // namespace detail

/// An axis of values. `a * b` is every combination of two axes.
template <class T>
detail::Space<detail::ValueAxis<T>> axis(std::string name, std::vector<T> values) {
  return {detail::ValueAxis<T>{std::move(name), std::move(values)}};
}

template <class T>
detail::Space<detail::ValueAxis<T>> axis(std::string name, std::initializer_list<T> values) {
  return bench::axis(std::move(name), std::vector<T>(values));
}

/// An axis of types. Each arrives as a `std::type_identity<T>`.
template <class... Ts>
detail::Space<detail::TypeAxis<Ts...>> types(std::string name) {
  return {detail::TypeAxis<Ts...>{std::move(name)}};
}

/// 2 to the power of `first`, and so on up to and including 2 to the power of `last`.
inline std::vector<Index> powers_of_two(
    int first, int last, int step = 1,
    detail::SourceLocation where = detail::SourceLocation::current()) {
  if (first < 0 || last > 62 || step < 1) {
    detail::fail<Error>(
        where, {"powers_of_two takes exponents from 0 to 62 and a positive step, not ", first,
                " to ", last, " by ", step});
  }
  std::vector<Index> values;
  for (Index exponent = first; exponent <= last; exponent += step)
    values.push_back(Index{1} << exponent);
  return values;
}

/// Calls `run` with a value from each axis. It returns what `measure` or `compare` does, or an
/// empty `Report` to leave the point out.
template <class... Axes, class Run>
Report sweep(const std::string& name, const detail::Space<Axes...>& space, Run run,
             detail::SourceLocation where = detail::SourceLocation::current()) {
  const detail::ExpectedCompiles expected;
  detail::Progress progress(name, space.checked_size(where));
  Report report;
  space.for_each([&](const Parameters& point, const auto&... values) {
    if constexpr (std::is_invocable_r_v<Report, Run&, decltype(values)...>) {
      progress.begin_step(detail::parameters_text(point));
      for (Measurement result : Report(run(values...))) {
        result.name = result.name == name ? name : detail::joined(name, result.name);
        result.parameters.insert(result.parameters.begin(), point.begin(), point.end());
        report.results.push_back(std::move(result));
      }
    } else {
      static_assert(detail::always_false<Run, decltype(values)...>,
                    "kiln: the function of a sweep takes one value for each axis, in their order, "
                    "and returns what measure or compare does");
    }
  });
  return report;
}

}  // namespace kiln::bench
