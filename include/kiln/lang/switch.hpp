// `switch_`: a choice among host constants. The compiler makes a jump table of it where that pays.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include <kiln/lang/branch.hpp>

namespace kiln {
namespace detail {

template <class T>
class Switch {
 public:
  template <class X>
  Switch(X&& value, SourceLocation where) : value_(std::forward<X>(value), where) {}

  /// Runs `body` if the value is `label`. No case falls through to the next.
  template <class F>
  Switch&& case_(T label, F&& body, SourceLocation where = SourceLocation::current()) && {
    return std::move(*this).case_({label}, body, where);
  }

  /// Runs `body` if the value is one of `labels`.
  template <class F>
  Switch&& case_(std::initializer_list<T> labels, F&& body,
                 SourceLocation where = SourceLocation::current()) && {
    const Condition matches(Var<bool>(FromNode{test(labels, where)}), where);
    if (last_) {
      last_ = Branch(*last_).else_if_(matches, body);
    } else {
      last_ = if_(matches, body);
    }
    return std::move(*this);
  }

  template <class F>
  void default_(F&& body, SourceLocation where = SourceLocation::current()) && {
    if (last_) return last_->else_(body, where);
    if_(Condition(true, where), body);
  }

 private:
  NodeId test(std::initializer_list<T> labels, SourceLocation where) {
    Trace& trace = Trace::current(where);
    NodeId any = node_of(false);
    for (const T label : labels) {
      if (std::find(seen_.begin(), seen_.end(), label) != seen_.end()) {
        fail<TraceError>(trace.where(),
                         {"this switch_ already has a case for ", static_cast<long long>(label)});
      }
      seen_.push_back(label);
      any = trace.apply(ops::logical_or, types::boolean, {any, node_of(value_ == label)});
    }
    return any;
  }

  Var<T> value_;
  std::vector<T> seen_;
  std::optional<Branch> last_;
};

}  // namespace detail

/// `switch_(v).case_(1, [&] {...}).case_({2, 3}, [&] {...}).default_([&] {...})`
template <detail::AnyValue X>
auto switch_(X&& value, detail::SourceLocation where = detail::SourceLocation::current()) {
  using T = element_t<X>;
  static_assert(std::is_integral_v<T> || std::is_enum_v<T>,
                "kiln: switch_ takes an integer or an enum. Use if_ for other types");
  return detail::Switch<T>(std::forward<X>(value), where);
}

}  // namespace kiln
