#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <utility>

#include <kiln/ast/builder/trace.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/lang/control/switch.hpp>

namespace kiln::detail {

/// Whether any of `tests` holds. The tree is balanced, so that thousands of them stay shallow.
inline NodeId any_of_tests(Builder builder, std::span<const NodeId> tests) {
  if (tests.size() < 2) return tests.empty() ? builder.constant(types::boolean, 0) : tests[0];
  const std::size_t half = (tests.size() + 1) / 2;
  return builder.apply(
      Op::logical_or, types::boolean,
      {any_of_tests(builder, tests.first(half)), any_of_tests(builder, tests.subspan(half))});
}

/// `bits` after a conversion to an integer type, with its sign extended.
inline __uint128_t wrapped_to(const Type& type, __uint128_t bits) {
  if (type.is_bool()) return bits != 0 ? 1 : 0;
  const int unused = 128 - type.bits();
  if (!types::is_signed_of_any_width(type)) return bits << unused >> unused;
  return static_cast<__uint128_t>(static_cast<__int128_t>(bits << unused) >> unused);
}

struct Cases::State {
  explicit State(NodeId node) : value(node) {}

  void check_continues(SourceLocation where) const {
    demand(!has_default, where, {"this switch_ already has a default_. That must be its last arm"});
  }

  Handle value;
  std::unordered_set<long long> seen;
  NodeIds tests;                      ///< One for each label of the next case.
  std::optional<std::string> misfit;  ///< The first such label that the value cannot hold.
  std::optional<Branch> chain;
  bool has_default = false;
};

KILN_API Cases::Cases(NodeId value) : state_(std::make_shared<State>(value)) {}

KILN_API void Cases::add_label(const LabelValue& label, SourceLocation where) const {
  const Builder builder = Builder::current(where);
  builder.trace().limits.count_value(builder.program(), builder.where());  // Stops endless ranges.
  // A label that no value of the type equals, by C++'s ==, must not wrap and match.
  const Type& type = state_->value.type();
  const Type& common = types::common(type, *label.type);
  const __uint128_t bits = wrapped_to(type, label.bits);
  if (wrapped_to(common, bits) != wrapped_to(common, label.bits)) {
    if (state_->misfit) return;
    state_->misfit = types::is_signed_of_any_width(*label.type)
                         ? decimal(static_cast<__int128_t>(label.bits))
                         : decimal(label.bits);
    return;
  }
  const auto number = static_cast<long long>(bits);
  demand(state_->seen.insert(number).second, {}, {"this switch_ already has a case for ", number});
  const NodeId value = state_->value.place();
  const NodeId constant = builder.constant(type, static_cast<std::uint64_t>(number));
  state_->tests.push_back(builder.apply(Op::equal, types::boolean, {value, constant}));
}

KILN_API void Cases::add_case(Callback<void()> body, bool captures_nothing,
                              SourceLocation where) const {
  state_->check_continues(where);
  const Builder builder = Builder::current();
  if (const auto misfit = std::exchange(state_->misfit, std::nullopt)) {
    warn(builder.where(),
         {"the type of this switch_ cannot hold ", *misfit, ", so that label never matches"});
  }
  const NodeIds tests = std::exchange(state_->tests, {});
  const Condition matches(Var<bool>(FromNode{any_of_tests(builder, tests)}), where);
  if (state_->chain) {
    state_->chain->extend(matches, body, captures_nothing);
  } else {
    state_->chain.emplace(matches, body, captures_nothing);
  }
}

KILN_API void Cases::add_default(Callback<void()> body, bool captures_nothing,
                                 SourceLocation where) const {
  state_->check_continues(where);
  state_->has_default = true;
  if (state_->chain) return state_->chain->finish(body, captures_nothing, where);
  const Condition always(Var<bool>(FromNode{Builder::current().constant(types::boolean, 1)}));
  state_->chain.emplace(always, body, captures_nothing);
}

}  // namespace kiln::detail
