// `Expr`: what an operator returns.
#pragma once

#include <limits>
#include <utility>

#include <kiln/lang/trace/operands.hpp>

namespace kiln {

template <class T>
class Var;

namespace detail {

/// Whether a value of `From` would lose its fraction in a `To`. Such a conversion is explicit, or
/// else `flag ? int_var : 1.5f` would quietly be an int.
template <class From, class To>
concept Truncates = HostValue<From> && Floating<Plain<From>> && std::is_integral_v<To>;

template <class From, class To>
concept ConvertsTo =
    AnyValue<From> &&
    (std::is_same_v<element_t<From>, To> ||
     ((Number<To> || std::is_pointer_v<To>) && std::is_convertible_v<element_t<From>, To>));

/// A `Var` that holds its value as a typed tree until something needs a node or a variable. Since
/// it can be named with `auto`, it does all that a `Var` does.
template <Op Opcode, class T, class... Children>
class Expr : public Var<T> {
 public:
  using tree_type = Tree<Opcode, T, Children...>;

  explicit Expr(const tree_type& tree) : Var<T>(&tree_, &lower, tree.where), tree_(tree) {}

  Expr(KILN_WHERE) : Var<T>(where) {}
  Expr(const Expr& other, KILN_WHERE) : Var<T>(other, where) {}

  template <ConvertsTo<T> X>
  explicit(Truncates<X, T>) Expr(X&& value, KILN_WHERE) : Var<T>(std::forward<X>(value), where) {}

  Expr& operator=(Expr value) & {
    this->take_value_of(value);
    return *this;
  }

  template <Truncates<T> X>
  Expr& operator=(X value) & {
    return *this = Expr(value);
  }

 private:
  static NodeId lower(const void* tree) { return static_cast<const tree_type*>(tree)->lower(); }

  /// One that was copied or converted from another value has no tree, only a node.
  friend tree_type tree_of(const Expr& value) {
    if (value.tree_.where.file != nullptr) return value.tree_;
    return {.variable = handle_of(value).expression()};
  }

  tree_type tree_{};
};

/// Builds the node `Opcode(operands...)`, whose value is a `T`.
template <Op Opcode, class T, class... Operands>
Expr<Opcode, T, ChildOf<Operands>...> make_expression(SourceLocation where,
                                                      Operands&&... operands) {
  using Result = Expr<Opcode, T, ChildOf<Operands>...>;
  using Children = boost::hana::basic_tuple<ChildOf<Operands>...>;
  where = Builder::current(where).where();
  return Result(
      typename Result::tree_type{Children{child_of(std::forward<Operands>(operands))...}, where});
}

}  // namespace detail
}  // namespace kiln

/// So that generic code finds the limits of the value's own type, instead of zeros.
template <kiln::detail::Op Opcode, class T, class... Children>
struct std::numeric_limits<kiln::detail::Expr<Opcode, T, Children...>> : std::numeric_limits<T> {};
