// `switch_`: a choice among host constants. It is recorded as branches, and printed as a `switch`.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include <kiln/core/warning.hpp>
#include <kiln/lang/control/branch.hpp>

namespace kiln {
namespace detail {

/// A case label. One outside the range of `T` is `unreachable`, so that it cannot wrap and match.
template <class T>
struct Label {
  template <std::convertible_to<T> X>
  Label(X label) : value(static_cast<T>(label)) {
    if constexpr (std::integral<T> && IntegerLike<X>) {
      using Common = std::common_type_t<T, Computed<X>, int>;
      if (static_cast<Common>(value) != static_cast<Common>(label)) unreachable = label;
    }
  }

  T value;
  std::optional<long long> unreachable;
};

template <class T>
class Switch {
 public:
  template <class X>
  Switch(X&& value, SourceLocation where) : value_(std::forward<X>(value), where) {}

  /// Runs `body` if the value is `label`. No case falls through to the next.
  template <class F>
  Switch&& case_(Label<T> label, F&& body, KILN_WHERE) && {
    return std::move(*this).case_({label}, body, where);
  }

  /// Runs `body` if the value is one of `labels`.
  template <class F>
  Switch&& case_(std::initializer_list<Label<T>> labels, F&& body, KILN_WHERE) && {
    const Condition matches(Var<bool>(FromNode{test(labels, where)}), where);
    if (last_) {
      last_ = Branch(*last_).else_if_(matches, body);
    } else {
      last_ = if_(matches, body);
    }
    return std::move(*this);
  }

  template <class F>
  void default_(F&& body, KILN_WHERE) && {
    if (last_) return last_->else_(body, where);
    if_(Condition(true, where), body);
  }

 private:
  NodeId test(std::initializer_list<Label<T>> labels, SourceLocation where) {
    const Builder builder = Builder::current(where);
    NodeId any = node_of(false);
    for (const Label<T>& label : labels) {
      if (label.unreachable) {
        warn(builder.where(), {"the type of this switch_ cannot hold ", *label.unreachable,
                               ", so that label never matches"});
        continue;
      }
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8_t label is a number.
      const auto number = static_cast<long long>(label.value);
      if (std::find(seen_.begin(), seen_.end(), number) != seen_.end())
        fail<TraceError>(builder.where(), {"this switch_ already has a case for ", number});
      seen_.push_back(number);
      const NodeId matches =
          builder.apply(Op::equal, types::boolean, {node_of(value_), node_of(label.value)});
      any = builder.apply(Op::logical_or, types::boolean, {any, matches});
    }
    return any;
  }

  Var<T> value_;
  std::vector<long long> seen_;
  std::optional<Branch> last_;
};

}  // namespace detail

/// `switch_(v).case_(1, [&] {...}).case_({2, 3}, [&] {...}).default_([&] {...})`
template <detail::AnyValue X>
auto switch_(X&& value, KILN_WHERE) {
  using T = element_t<X>;
  static_assert(std::is_integral_v<T> || std::is_enum_v<T>,
                "kiln: switch_ takes an integer or an enum. Use if_ for other types");
  return detail::Switch<T>(std::forward<X>(value), where);
}

}  // namespace kiln
