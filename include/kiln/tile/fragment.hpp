// Fragments: matrices that the lanes of a warp hold between them in registers, and their products.
#pragma once

#include <kiln/tile/shared_tile.hpp>
#include <kiln/tile/untyped/fragment.hpp>

namespace kiln {
namespace detail {

using untyped::FragmentRole;

/// A type that tensor cores multiply.
template <class T>
concept Factor = std::is_same_v<T, float> || std::is_same_v<T, double> || HalfFloat<T> ||
                 std::is_same_v<T, std::int8_t> || std::is_same_v<T, std::uint8_t>;

/// The type in which tensor cores accumulate the products of a `T`.
template <Factor T>
using ProductSum = std::conditional_t<HalfFloat<T>, float, decltype(+T{})>;

template <FragmentRole R, class T>
class Fragment {
  static_assert(R == FragmentRole::c || Factor<T>,
                "kiln: tensor cores multiply Half, BFloat16, float (as tf32), double, std::int8_t "
                "and std::uint8_t");
  static_assert(
      R != FragmentRole::c || std::is_same_v<T, float> || std::is_same_v<T, int> ||
          std::is_same_v<T, double>,
      "kiln: tensor cores add up in float, int or double. store() converts to other types");
  using Value = untyped::Value;

 public:
  using value_type = T;

  /// A fragment of zeros.
  Fragment(int rows, int columns, KILN_WHERE) : fragment_(R, type_of<T>(), rows, columns, where) {
    fill(T{});
  }

  /// Loads all of a tile.
  explicit Fragment(const SharedTile<T>& tile, KILN_WHERE)
      : fragment_(R, untyped_of(tile), where) {}

  /// Rounds a product to 16 bits, as the left factor of the next. No lane needs another's values.
  explicit Fragment(const Fragment<FragmentRole::c, float>& product, KILN_WHERE)
    requires(R == FragmentRole::a && sizeof(T) == 2)
      : fragment_(R, type_of<T>(), product.rows(), product.columns(), where) {
    fragment_.round_from(untyped_of(product));
  }

  Fragment(const Fragment&) = default;
  Fragment& operator=(const Fragment&) = default;

  int rows() const { return fragment_.rows(); }
  int columns() const { return fragment_.columns(); }
  /// The number of elements that each lane holds.
  int size() const { return fragment_.size(); }

  /// One of this lane's elements. They stay in registers if `k` is known once loops are unrolled.
  Var<T>& operator[](const Subscript& k) { return at(FromNode{k.take()}); }
  const Var<T>& operator[](const Subscript& k) const { return at(FromNode{k.take()}); }

  /// Where in the matrix this lane's element `k` is.
  Var<int> row(const Var<int>& k) const { return typed<int>(fragment_.row(untyped_of(k))); }
  Var<int> column(const Var<int>& k) const { return typed<int>(fragment_.column(untyped_of(k))); }

  template <ConvertsTo<T> X>
  void fill(const X& value) {
    const Var<T> copy = value;
    fragment_.fill(untyped_of(copy));
  }

  /// Calls `visit(element)` or `visit(element, row, column)` for each element of this lane.
  template <class Visit>
  void for_each(const Visit& visit) {
    for (const Value k : untyped::range(size()).unroll()) call(visit, k);
  }

  /// As `for_each`, in one of this lane's `rows() / 8` rows: row `8 * which + lane_id() / 4`. Four
  /// neighbouring lanes hold that row between them.
  template <class Visit>
    requires(R != FragmentRole::b)
  void for_each_in_row(int which, const Visit& visit, KILN_WHERE) {
    fragment_.for_each_in_row(which, [&](const Value& k) { call(visit, k); }, where);
  }

  /// Loads the top left corner of a matrix. What the matrix lacks becomes 0.
  template <class From>
    requires std::is_convertible_v<From, T>
  void load(const Span<From, 2>& from, KILN_WHERE) {
    fill(T{});
    fragment_.for_each_within(untyped_of(from), where, [&](auto& k, auto& i, auto& j) {
      at(k) = kiln::cast<T>(from(typed<int>(i), typed<int>(j)));
    });
  }

  /// Loads a tile of the same shape. All lanes of the warp must call it.
  void load(const SharedTile<T>& from, KILN_WHERE) { fragment_.load(untyped_of(from), where); }

  /// Stores to the top left corner of a matrix, converting. What does not fit is left out.
  template <class To>
  void store(const Span<To, 2>& to, KILN_WHERE) const {
    fragment_.for_each_within(untyped_of(to), where, [&](auto& k, auto& i, auto& j) {
      to(typed<int>(i), typed<int>(j)) = kiln::cast<To>(at(k));
    });
  }

  /// Stores to a tile of the same shape, converting.
  template <class To>
  void store(const SharedTile<To>& to, KILN_WHERE) const {
    const auto convert = [](const Value& x) {
      return untyped::value_of(node_of(kiln::cast<To>(typed<T>(x))));
    };
    fragment_.store(untyped_of(to), convert, where);
  }

 private:
  friend const untyped::Fragment& untyped_of(const Fragment& x) { return x.fragment_; }

  Var<T>& at(const untyped::Operand& k) const { return refer_to<T>(fragment_[k].handle().place()); }

  template <class Visit>
  void call(const Visit& visit, const Value& k) {
    if constexpr (std::is_invocable_v<const Visit&, Var<T>&>) {
      visit(at(k));
    } else {
      static_assert(std::is_invocable_v<const Visit&, Var<T>&, Var<int>, Var<int>>,
                    "kiln: give [&](auto& element) or [&](auto& element, auto row, auto column)");
      visit(at(k), typed<int>(fragment_.row(k)), typed<int>(fragment_.column(k)));
    }
  }

  untyped::Fragment fragment_;
};

template <class Sum, class A, class B>
constexpr bool check_factors() {
  static_assert(std::is_same_v<A, B>, "kiln: both factors of a product must have the same type");
  static_assert(
      Factor<A>,
      "kiln: mma and warpgroup_mma take Half, BFloat16, float and 8-bit integers, and mma "
      "double too. For fp8, call matmul");
  static_assert(
      !Factor<A> || requires { requires std::is_same_v<Sum, ProductSum<A>>; },
      "kiln: Half, BFloat16 and float add up in a FragmentC<float>, 8-bit integers in a "
      "FragmentC<int>, and double in a FragmentC<double>");
  return true;
}

}  // namespace detail

/// The left factor of a product: a multiple of 16 rows by 32 bytes (64 for `double`).
template <class T>
using FragmentA = detail::Fragment<detail::FragmentRole::a, T>;
/// The right factor: a multiple of 32 bytes (64 for `double`) by 8 columns.
template <class T>
using FragmentB = detail::Fragment<detail::FragmentRole::b, T>;
/// The sum: a multiple of 16 x 8.
template <class T>
using FragmentC = detail::Fragment<detail::FragmentRole::c, T>;

/// `c += a * b` on the tensor cores. All lanes of the warp must call it.
template <class Sum, class A, class B>
void mma(FragmentC<Sum>& c, const FragmentA<A>& a, const FragmentB<B>& b, KILN_WHERE) {
  static_assert(detail::check_factors<Sum, A, B>());
  detail::untyped::mma(untyped_of(c), untyped_of(a), untyped_of(b), where);
}

/// Only says what to write for fragments in the wrong places.
template <detail::FragmentRole... Roles, class... Ts>
void mma(const detail::Fragment<Roles, Ts>&... /*fragments*/) {
  static_assert((detail::always_false<Ts> && ...),
                "kiln: mma takes a FragmentC that is not const, a FragmentA and a FragmentB, in "
                "that order");
}

}  // namespace kiln
