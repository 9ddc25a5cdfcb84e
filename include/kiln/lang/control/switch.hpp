// `switch_`: a choice among host constants. It is recorded as branches, and printed as a `switch`.
#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include <kiln/lang/control/branch.hpp>

namespace kiln {
namespace detail {

/// A case label as the user wrote it. It is compared when the type of the value is known.
struct LabelValue {
  template <IntegerOrWide X>
  explicit LabelValue(X number) : bits(static_cast<__uint128_t>(number)), type(&type_of<X>()) {}

  __uint128_t bits;
  const Type* type;
};

/// A case label of a `switch_` on a `T`.
template <class T>
struct Label : LabelValue {
  template <std::convertible_to<T> X>
  Label(X label) : LabelValue(static_cast<long long>(static_cast<T>(label))) {}

  template <std::convertible_to<T> X>
    requires std::integral<T> && IntegerLikeOrWide<X>
  Label(X label) : LabelValue(+static_cast<Computed<X>>(label)) {}
};

/// A string literal is left out, since its closing zero would be a label too.
template <class Range, class T>
concept LabelRange = !std::is_same_v<std::decay_t<Range>, const char*> &&
                     requires(Range& labels) { Label<T>(*std::begin(labels)); };

/// Records a `switch_` of any type. As with a `Branch`, all its copies stand for one chain.
class Cases {
 public:
  KILN_API explicit Cases(NodeId value);
  Cases(const Cases&) = default;
  Cases& operator=(const Cases&) = default;

  /// Gives the next case one more label.
  KILN_API void add_label(const LabelValue& label, SourceLocation where) const;
  KILN_API void add_case(Callback<void()> body, bool captures_nothing, SourceLocation where) const;
  KILN_API void add_default(Callback<void()> body, bool captures_nothing,
                            SourceLocation where) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

template <class T>
class Switch {
 public:
  explicit Switch(NodeId value) : cases_(value) {}

  /// Runs `body` if the value is `label`. No case falls through to the next.
  template <class F>
  Switch case_(Label<T> label, F&& body, KILN_WHERE) const {
    return case_({label}, body, where);
  }

  /// Runs `body` if the value is one of `labels`.
  template <class F>
  Switch case_(std::initializer_list<Label<T>> labels, F&& body, KILN_WHERE) const {
    return case_(std::span(labels), body, where);
  }

  /// Runs `body` if the value is in `labels`, which is any range on the host.
  template <class Labels, class F>
    requires(!std::convertible_to<Labels, Label<T>>)
  Switch case_(Labels&& labels, F&& body, KILN_WHERE) const {
    if constexpr (LabelRange<Labels, T>) {
      for (const Label<T> label : labels) cases_.add_label(label, where);
    } else {
      static_assert(always_false<Labels>,
                    "kiln: case_ takes a host value of the switch_'s type, or a range of them. For "
                    "a kernel value use if_, and for letters a std::string_view");
    }
    cases_.add_case(checked_body(body), std::is_empty_v<Plain<F>>, where);
    return *this;
  }

  template <class F>
  void default_(F&& body, KILN_WHERE) const {
    cases_.add_default(checked_body(body), std::is_empty_v<Plain<F>>, where);
  }

 private:
  Cases cases_;
};

}  // namespace detail

/// `switch_(v).case_(1, [&] {...}).case_({2, 3}, [&] {...}).default_([&] {...})`
template <detail::AnyValue X>
auto switch_(X&& value, KILN_WHERE) {
  using T = element_t<X>;
  static_assert((std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8,
                "kiln: switch_ takes an integer or an enum, of up to 64 bits. Use if_ for other "
                "types");
  return detail::Switch<T>(detail::node_as<T>(std::forward<X>(value), where));
}

}  // namespace kiln
