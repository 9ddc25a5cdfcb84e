// Expression templates: the typed tree that operators build, and how operands enter it.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <limits>
#include <type_traits>
#include <utility>

#include <kiln/ast/builder/value.hpp>
#include <kiln/core/geometry.hpp>
#include <kiln/core/numbers/host_values.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/lang/trace/element.hpp>

namespace kiln {
namespace detail {

/// The base of `Var<T>`, and so of every expression.
class TypedValue {
 protected:
  template <class... Args>
  explicit TypedValue(Args... args) : kiln_value_(args...) {}
  TypedValue(const TypedValue&) = default;
  TypedValue& operator=(const TypedValue&) = delete;

 private:
  friend const untyped::Value& untyped_of(const TypedValue& value) { return value.kiln_value_; }
  friend const Handle& handle_of(const TypedValue& value) { return value.kiln_value_.handle(); }

  untyped::Value kiln_value_;  ///< Prefixed, so that no field of a user's struct clashes.
};

template <class X>
using Plain = std::remove_cvref_t<X>;

/// `Repeated<T, K>...` is one `T` for each of the indices `K`.
template <class T, std::size_t>
using Repeated = T;

template <class X>
struct ElementOf {
  using type = X;
};

template <class X>
  requires(!Storable<X> && requires { typename X::value_type; })
struct ElementOf<X> {
  using type = typename X::value_type;
};

}  // namespace detail

/// The type that a kernel value, a span, a view or an array holds. A host scalar holds itself.
template <class X>
using element_t = std::remove_cv_t<typename detail::ElementOf<detail::Plain<X>>::type>;

namespace detail {

template <class X>
concept KernelValue = std::is_base_of_v<TypedValue, Plain<X>>;

template <class X>
concept HostValue = Storable<Plain<X>>;

/// A span, an array or an array expression that is more than one element.
template <class X>
concept HasAxes = !KernelValue<X> && Plain<X>::rank > 0;

/// An `Array` or a `View` that the lambda has captured. `span_of` gives its span.
template <class X>
concept CapturedArray = ArrayOrView<Plain<X>>;

/// One element of a captured array, such as `x[0]`. `read_element` gives its node.
template <class X>
concept CapturedValue = is_device_element<Plain<X>>;

template <class X>
concept AnyValue = KernelValue<X> || HostValue<X> || CapturedValue<X>;

template <class X>
concept NumberValue = AnyValue<X> && Number<element_t<X>>;

template <class X>
concept IntegerValue = AnyValue<X> && IntegerLike<element_t<X>>;

/// Operands of an operation that belongs in the kernel, since not all of them are host values.
template <class... Xs>
concept KernelOperands = (AnyValue<Xs> && ...) && (KernelValue<Xs> || ...);

template <class Target>
constexpr bool check_writable() {
  if constexpr (CapturedArray<Target>) {
    return check_writable<decltype(*std::declval<Target&>().data())>();
  } else {
    static_assert(!std::is_const_v<std::remove_reference_t<Target>>,
                  "kiln: this value is read-only. To write to an array, take it as Span<T>, not "
                  "Span<const T>, or capture one that is not const");
  }
  return true;
}

/// An operand that is already in the program: a constant, a variable, an element.
struct Leaf {
  NodeId node = no_node;

  NodeId lower() const { return node; }
};

/// An operation on its children, as plain data.
template <Op Opcode, class T, class... Children>
struct Tree {
  boost::hana::basic_tuple<Children...> children{};
  SourceLocation where{};
  NodeId variable = no_node;  ///< Stands for the tree, if that had to be declared earlier.

  NodeId lower() const {
    if (variable != no_node) return variable;
    return boost::hana::unpack(children, [this](const Children&... child) {
      return lower_operation(Opcode, type_of<T>(), {child.lower()...}, where);
    });
  }
};

/// An expression that has no name, and so can become a child of the next one.
template <class X>
concept Unnamed =
    KernelValue<X> && !std::is_lvalue_reference_v<X> && requires { typename Plain<X>::tree_type; };

/// The node for the value that an operand has now.
template <AnyValue X>
NodeId node_of(X&& operand) {
  if constexpr (HostValue<X>) {
    return Element<Plain<X>>::constant(operand);
  } else if constexpr (CapturedValue<X>) {
    return read_element(std::forward<X>(operand), Builder::current());
  } else if constexpr (std::is_lvalue_reference_v<X>) {
    return handle_of(operand).place();
  } else {
    return handle_of(operand).take();
  }
}

/// Converts a node. The tree's types have no units, so a duration supplies its own conversion.
template <class To, class From>
NodeId convert_node(NodeId value) {
  if constexpr (requires { Element<To>::template convert_from<From>(value); }) {
    return Element<To>::template convert_from<From>(value);
  } else {
    return Builder::current().convert(value, type_of<To>());
  }
}

inline void warn_of_misfit(SourceLocation where, Piece value, Piece outcome) {
  warn_once(concat({where, " misfit"}),
            {where, ": ", value, " does not fit the type that it goes to, and becomes ", outcome,
             ". Use a wider type, or write cast<T>(...) if that is meant. In flag ? var : n, C++ "
             "converts n to the type of the Var"});
}

/// Warns if a host integer is about to lose its value in a `T`. That is all that kiln sees of
/// `flag ? byte_var : -1`.
template <class T, class X>
void check_fit(const X& value, SourceLocation where) {
  if constexpr ((IntegerLikeOrWide<X> && IntegerOrWide<T>) || (IntegerLike<X> && HalfFloat<T>)) {
    const auto number = +static_cast<Computed<X>>(value);
    if constexpr (IntegerOrWide<T>) {
      if (!fits<T>(number))
        warn_of_misfit(where, decimal(number), decimal(+static_cast<T>(number)));
    } else if (const T rounded = number;
               (std::bit_cast<std::uint16_t>(rounded) & 0x7fff) ==
               std::bit_cast<std::uint16_t>(std::numeric_limits<T>::infinity())) {
      warn_of_misfit(where, number, "infinite");
    }
  }
}

/// The node for an operand, converted to `T`.
template <class T, AnyValue X>
NodeId node_as(X&& operand, SourceLocation where = {}) {
  using From = element_t<X>;
  Builder::current(where);
  if constexpr (description_of<From>.is_record() && !std::is_same_v<From, T>) {
    static_assert(HostValue<X>,
                  "kiln: a struct's conversion is host code, which a kernel cannot run. Use its "
                  "fields, or give Var a method");
    return node_of(static_cast<T>(operand));
  } else {
    check_fit<T>(operand, Builder::current().where());
    return convert_node<T, From>(node_of(std::forward<X>(operand)));
  }
}

/// `node_as`, but an integer that `T` cannot hold becomes the nearest one that it can. `T` is at
/// least as wide as the operand.
template <class T, AnyValue X>
NodeId node_saturated(X&& operand, SourceLocation where = {}) {
  using From = element_t<X>;
  if constexpr (!IntegerOrWide<T> || !MixedSigns<T, From>) {
    return node_as<T>(std::forward<X>(operand), where);
  } else if constexpr (HostValue<X>) {
    return node_as<T>(saturated<T>(operand), where);
  } else {
    using Wide = decltype(+Computed<From>{});
    const NodeId value = node_as<Wide>(std::forward<X>(operand), where);
    const NodeId limit =
        node_of(static_cast<Wide>(SignedLike<From> ? 0 : std::numeric_limits<T>::max()));
    return convert_node<T, Wide>(
        lower_operation(SignedLike<From> ? Op::max : Op::min, type_of<Wide>(), {value, limit}, {}));
  }
}

/// A variable that holds the value that an operand has now, for code that uses it more than once.
template <AnyValue X>
NodeId variable_of(X&& operand) {
  return Builder::current().snapshot(node_of(std::forward<X>(operand)));
}

/// An operand whose value is taken where it is written. Operators cannot have default arguments,
/// but this converting constructor can, and that is how they learn the user's line.
template <class T>
class OperandOf {
 public:
  template <KernelValue X>
    requires std::is_same_v<element_t<X>, T>
  OperandOf(X&& value, KILN_WHERE) : handle_(node_as<T>(std::forward<X>(value), where)) {}

  const Handle& handle() const { return handle_; }

 private:
  Handle handle_;
};

/// 0 for all but a `Tile`. <kiln/tile_kernel.hpp> declares that, and specialises this.
template <class X>
inline constexpr int tile_rank = 0;

template <class X>
concept TileValue = tile_rank<Plain<X>> != 0;

/// Like `OperandOf`, for any integer of up to 64 bits, on the host or in the kernel.
class Subscript {
 public:
  template <IntegerLike X>
  Subscript(X value, KILN_WHERE) : handle_(node_as<std::int64_t>(value, where)) {}

  template <AnyValue X>
    requires(!IntegerLike<Plain<X>>)
  Subscript(X&& value, KILN_WHERE) : handle_(node_as<std::int64_t>(std::forward<X>(value), where)) {
    static_assert(std::is_convertible_v<element_t<X>, int> && !Floating<element_t<X>>,
                  "kiln: an index must be an integer. Convert it with cast<int>(...)");
    static_assert(check_index_width<element_t<X>>());
  }

  template <class X>
    requires is_untyped<Plain<X>>
  Subscript(X&& value, KILN_WHERE) : handle_(index_node(std::forward<X>(value), where)) {}

  template <TileValue T>
  Subscript(const T& /*indices*/) : Subscript(0) {
    static_assert(always_false<T>,
                  "kiln: a tile is not one index. Write gather_tile(x, indices) or scatter_tile(x, "
                  "indices, values)");
  }

  NodeId take() const { return handle_.take(); }

 private:
  Handle handle_;
};

template <class T>
Leaf child_of(const OperandOf<T>& operand) {
  return {operand.handle().take()};
}

template <AnyValue X>
auto child_of(X&& operand) {
  if constexpr (Unnamed<X>) {
    using Child = typename Plain<X>::tree_type;
    return handle_of(operand).take_inline() ? tree_of(operand)
                                            : Child{.variable = handle_of(operand).take()};
  } else {
    return Leaf{node_of(std::forward<X>(operand))};
  }
}

template <class X>
using ChildOf = decltype(child_of(std::declval<X>()));

}  // namespace detail

template <class T>
class Var;

namespace detail {

/// `T`, as a kernel value if any of `Xs` is one, or is an element of an array.
template <class T, class... Xs>
using Like = std::conditional_t<((KernelValue<Xs> || CapturedValue<Xs>) || ...), Var<T>, T>;

/// Whether a value of `From` would lose its fraction in a `To`. Such a conversion is explicit, or
/// else `flag ? int_var : 1.5f` would quietly be an int.
template <class From, class To>
concept Truncates =
    HostValue<From> && Floating<Plain<From>> && (std::is_integral_v<To> || Integer128<To>);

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

  /// An `Expr` that was copied or converted from another value has no tree, only a node.
  friend tree_type tree_of(const Expr& value) {
    if (value.tree_.where.file != nullptr) return value.tree_;
    return {.variable = handle_of(value).expression()};
  }

  tree_type tree_{};
};

/// An expression of type `bool`. Compilers print its name when a C++ `if` or `?:` is given one. A
/// conversion with a `static_assert` would make `flag && x > 0` ambiguous.
template <class E>
struct use_if_or_while_or_select_to_test : E {
  using E::E;
  using E::operator=;
};

/// Builds the node `Opcode(operands...)`, whose value is a `T`.
template <Op Opcode, class T, class... Operands>
auto make_expression(SourceLocation where, Operands&&... operands) {
  using Untagged = Expr<Opcode, T, ChildOf<Operands>...>;
  using Result = std::conditional_t<std::is_same_v<T, bool>,
                                    use_if_or_while_or_select_to_test<Untagged>, Untagged>;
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
template <class E>
struct std::numeric_limits<kiln::detail::use_if_or_while_or_select_to_test<E>>
    : std::numeric_limits<bool> {};
