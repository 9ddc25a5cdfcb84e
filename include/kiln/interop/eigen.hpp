// Eigen 3.4 in kernels: `Var<T>` as its scalar, and its fixed-size types as elements.
#pragma once

#include <Eigen/Core>
#include <Eigen/Geometry>
#include <type_traits>

#include <kiln/kiln.hpp>

/// The limits, such as `epsilon()`, stay host numbers.
template <kiln::detail::Scalar T>
struct Eigen::NumTraits<kiln::Var<T>> : Eigen::NumTraits<T> {
  using Real = kiln::Var<T>;
  using NonInteger = kiln::Var<typename NumTraits<T>::NonInteger>;
  using Literal = Real;
  using Nested = Real;
  enum { RequireInitialization = 1 };
};

/// A host matrix mixes with a traced one of the same type of number.
template <kiln::detail::Scalar T, class Operation>
struct Eigen::ScalarBinaryOpTraits<kiln::Var<T>, T, Operation> {
  using ReturnType = kiln::Var<T>;
};

template <kiln::detail::Scalar T, class Operation>
struct Eigen::ScalarBinaryOpTraits<T, kiln::Var<T>, Operation> {
  using ReturnType = kiln::Var<T>;
};

/// In `m * (a + b)`, Eigen must take the sum as a `Var`, and not as a new type of scalar.
template <class T, kiln::detail::Op Opcode, class... Children>
struct Eigen::internal::promote_scalar_arg<kiln::Var<T>, kiln::detail::Expr<Opcode, T, Children...>,
                                           false> : std::type_identity<kiln::Var<T>> {};

template <kiln::detail::Scalar T, kiln::detail::Op Opcode, class... Children>
struct Eigen::internal::promote_scalar_arg<T, kiln::detail::Expr<Opcode, T, Children...>, false>
    : std::type_identity<kiln::Var<T>> {};

/// Eigen's blocked products, for 8×8 and up, keep scalars in raw memory and branch on them. So a
/// traced product of any size counts as small, and is a sum for each coefficient.
template <class Left, class Right>
  requires kiln::detail::KernelValue<typename Eigen::internal::traits<Left>::Scalar> ||
           kiln::detail::KernelValue<typename Eigen::internal::traits<Right>::Scalar>
struct Eigen::internal::product_type<Left, Right> {
  template <int Extent>
  static constexpr int small = Extent == 1 ? 1 : int{Small};

  static constexpr int value = product_type_selector<small<traits<Left>::RowsAtCompileTime>,
                                                     small<traits<Right>::ColsAtCompileTime>,
                                                     small<traits<Left>::ColsAtCompileTime>>::ret;
  static constexpr int ret = value;
};

namespace kiln {
namespace detail {

/// For each of Eigen's types that kernels hold: the matrix that has its `Layout`, and its `Traced`
/// form, whose scalars are `Var`s.
template <class E>
struct EigenForms {};

template <Scalar T, int Rows, int Columns, int Options>
  requires(Rows > 0 && Columns > 0)
struct EigenForms<Eigen::Matrix<T, Rows, Columns, Options>> {
  using Layout = Eigen::Matrix<T, Rows, Columns, Options>;
  using Traced = Eigen::Matrix<Var<T>, Rows, Columns, Options & Eigen::RowMajor>;
};

template <Scalar T, int Rows, int Columns, int Options>
  requires(Rows > 0 && Columns > 0)
struct EigenForms<Eigen::Array<T, Rows, Columns, Options>> {
  using Layout = Eigen::Matrix<T, Rows, Columns, Options>;
  using Traced = Eigen::Array<Var<T>, Rows, Columns, Options & Eigen::RowMajor>;
};

template <Scalar T, int Options>
struct EigenForms<Eigen::Quaternion<T, Options>> {
  using Layout = Eigen::Matrix<T, 4, 1, Options>;
  using Traced = Eigen::Quaternion<Var<T>>;
};

template <class E>
concept EigenFixed = requires { typename EigenForms<E>::Layout; };

template <class Derived>
void is_eigen_base(const Eigen::DenseBase<Derived>&);
template <class Derived>
void is_eigen_base(const Eigen::QuaternionBase<Derived>&);

/// A matrix, an array or a quaternion, or an expression of them. `head<3>()` and its kin derive
/// from another expression, so the base is deduced.
template <class X>
concept EigenObject = requires(const X& x) { is_eigen_base(x); };

template <class X>
decltype(auto) coefficients_of(X& x) {
  if constexpr (requires { x.coeffs(); }) {
    return x.coeffs();
  } else {
    return x;
  }
}

/// Eigen writes out the copy constructors of these, but they only copy the bytes.
template <EigenFixed E>
inline constexpr bool copies_as_bytes<E> = true;

template <EigenFixed E>
struct Element<E> {
  using T = typename E::Scalar;
  using Layout = typename EigenForms<E>::Layout;

  static constexpr bool is_number = false;
  static constexpr Type type{.kind = Type::Kind::array,
                             .size = sizeof(E),
                             .alignment = alignof(E),
                             .element = &description_of<T>};

  /// From anything of the same shape, whose scalars are host values or kernel values.
  template <class X>
  static NodeId constant(const X& value) {
    using From = std::remove_cvref_t<decltype(coefficients_of(value))>;
    static_assert(std::is_same_v<element_t<typename From::Scalar>, T>,
                  "kiln: this Eigen value has another type of number. Convert it with "
                  ".cast<Var<T>>()");
    // Eigen evaluates a product once here, and checks the shape.
    using Evaluated =
        Eigen::Matrix<typename From::Scalar, Layout::RowsAtCompileTime, Layout::ColsAtCompileTime,
                      Layout::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor>;
    const Evaluated evaluated = coefficients_of(value).matrix();
    NodeIds parts;
    for (Eigen::Index k = 0; k < evaluated.size(); ++k) parts.push_back(node_of(evaluated(k)));
    return Builder::current().assemble(type_of<E>(), std::move(parts));
  }
};

/// The coefficients in place, by Eigen's names.
template <EigenFixed E>
class Members<E> : public Items<typename E::Scalar, sizeof(E) / sizeof(typename E::Scalar)> {
  using T = typename E::Scalar;
  using Layout = typename EigenForms<E>::Layout;
  using Base = Items<T, sizeof(E) / sizeof(T)>;

 public:
  using Base::Base;

  Var<T>& operator()(const Subscript& k) { return (*this)[k]; }
  const Var<T>& operator()(const Subscript& k) const { return (*this)[k]; }

  Var<T>& operator()(const IntegerValue auto& row, const IntegerValue auto& column) {
    return (*this)[place_of(row, column)];
  }
  const Var<T>& operator()(const IntegerValue auto& row, const IntegerValue auto& column) const {
    return (*this)[place_of(row, column)];
  }

#define KILN_DEFINE_COEFFICIENT(name, k) \
  Var<T>& name()                         \
    requires(Base::size() > (k))         \
  {                                      \
    return (*this)[k];                   \
  }                                      \
  const Var<T>& name() const             \
    requires(Base::size() > (k))         \
  {                                      \
    return (*this)[k];                   \
  }
  KILN_DEFINE_COEFFICIENT(x, 0)
  KILN_DEFINE_COEFFICIENT(y, 1)
  KILN_DEFINE_COEFFICIENT(z, 2)
  KILN_DEFINE_COEFFICIENT(w, 3)
#undef KILN_DEFINE_COEFFICIENT

 private:
  static auto place_of(const auto& row, const auto& column) {
    if constexpr (Layout::IsRowMajor) {
      return row * int{Layout::ColsAtCompileTime} + column;
    } else {
      return column * int{Layout::RowsAtCompileTime} + row;
    }
  }
};

}  // namespace detail

template <detail::EigenFixed E>
struct Fields<E> : detail::Stored<E> {
  using Traced = typename detail::EigenForms<E>::Traced;
  using detail::Stored<E>::Stored;

  template <detail::EigenObject X>
    requires(!std::is_same_v<X, E>)
  Fields(const X& value)
      : detail::Stored<E>(detail::FromNode{detail::Element<E>::constant(value)}) {}

  /// From the coefficients of a vector or a quaternion, in the order of Eigen's constructor.
  template <detail::NumberValue... Xs>
    requires(sizeof...(Xs) > 1 && sizeof...(Xs) == detail::Members<E>::size() &&
             detail::EigenForms<E>::Layout::IsVectorAtCompileTime == 1)
  Fields(Xs... coefficients)
      : Fields(Traced(Var<typename E::Scalar>(std::move(coefficients))...)) {}

  /// A copy whose scalars are `Var`s, which has all of Eigen's functions.
  operator Traced() const {
    const Var<E> copy = static_cast<const Var<E>&>(*this);
    Traced result;
    auto& coefficients = detail::coefficients_of(result);
    for (int i = 0; i < coefficients.rows(); ++i) {
      for (int j = 0; j < coefficients.cols(); ++j) coefficients(i, j) = copy(i, j);
    }
    return result;
  }
};

}  // namespace kiln
