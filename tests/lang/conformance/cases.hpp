// A case is a construct and two types. This makes plain data of each, so that the rest is no
// template.
#pragma once

#include <optional>
#include <typeinfo>

#include "constructs.hpp"

namespace conformance {

/// What the left and the right operand are. A literal is a temporary of the host, and a constant is
/// an lvalue of the host, as a `constexpr` variable is.
enum class Form {
  lvalue_lvalue,
  const_temporary,
  temporary_literal,
  moved_constant,
  literal_const,
  constant_moved,
  array_array,
  array_scalar,
  scalar_array,
};
inline constexpr int form_count = 9;

constexpr bool has_host_left(Form form) {
  return form == Form::literal_const || form == Form::constant_moved || form == Form::scalar_array;
}

constexpr bool has_host_right(Form form) {
  return form == Form::temporary_literal || form == Form::moved_constant ||
         form == Form::array_scalar;
}

struct Operands {
  const Var<Word>&left, &right;
  Word host_left, host_right;
  bool are_passed;  ///< Through a device function of their own type.
};

struct Result {
  const std::type_info& type;
  Var<Word> word;
};

struct Case {
  const char* name;
  const std::type_info &left, &right, &result;
  std::vector<Word> (*left_edges)(), (*right_edges)();
  std::optional<Word> (*on_host)(Word, Word);  ///< Nothing where C++ leaves the result undefined.
  Result (*in_kernel)(Form, const Operands&);
  bool (*are_same)(Word, Word);
  bool has_host_forms, has_array_forms;
};

template <class T>
using Host = T;

template <class T>
std::vector<Word> edge_words() {
  std::vector<Word> words;
  for (const T value : edges<T>()) words.push_back(to_word(value));
  return words;
}

template <class T>
Var<T> variable(const Var<Word>& word, bool is_passed) {
  const Var<T> value = from_word<T>(word);
  return is_passed ? kiln::device_function([](Var<T> same) { return same; })(value) : value;
}

template <class T>
Result result_of(const Var<T>& value) {
  return {typeid(T), to_word(value)};
}

template <kiln::detail::HostValue T>
Result result_of(const T& value) {
  return result_of(Var<T>(value));
}

template <class X, class A, class B>
void add_leaves(const X& term, const Var<A>& a, const Var<B>& b, kiln::detail::NodeIds& leaves) {
  using namespace kiln::detail;
  if constexpr (Composite<X>) {
    boost::hana::unpack(term.terms,
                        [&](const auto&... terms) { (add_leaves(terms, a, b, leaves), ...); });
  } else if constexpr (rank_of<X> == 0) {
    leaves.push_back(variable_of(term));
  } else {
    leaves.push_back(rank_of<X> == 1 ? node_of(a) : node_of(b));
  }
}

/// Traces one element of an array expression, as `assign` does. A kernel for each case would take
/// hours to build. The left operand is the view of rank 1.
template <class X, class A, class B>
Result element_of(const X& expression, const Var<A>& a, const Var<B>& b) {
  using namespace kiln::detail;
  NodeIds leaves;
  add_leaves(expression, a, b, leaves);
  return result_of(evaluate(expression, leaves.data()));
}

template <class C, class A, class B, class Left = A, class Right = B>
concept Applies = C::template is_tried<A, B> &&
                  requires(const Left& x, const Right& y) { C::template apply<Host, A, B>(x, y); };

template <class C, class A, class B>
struct Typed {
  using Lefts = kiln::View<const A, 1>;
  using Rights = kiln::View<const B, 2>;
  using R = decltype(C::template apply<Host, A, B>(A{}, B{}));
  static constexpr bool has_array_forms = Applies<C, A, B, Lefts, Rights>;

  static std::optional<Word> on_host(Word left, Word right) {
    const A a = from_word<A>(left);
    const B b = from_word<B>(right);
    if (!std::ranges::equal(lanes_of(a), lanes_of(b), C::template is_defined_for<A, B>)) return {};
    return to_word(C::template apply<Host, A, B>(a, b));
  }

  static Result in_kernel(Form form, const Operands& in) {
    Var<A> a = variable<A>(in.left, in.are_passed);
    Var<B> b = variable<B>(in.right, in.are_passed);
    const A host_a = from_word<A>(in.host_left);
    const B host_b = from_word<B>(in.host_right);
#define VALUE(x, y) return result_of(C::template apply<Var, A, B>(x, y))
#define ELEMENT(x, y) return element_of(C::template apply<Host, A, B>(x, y), a, b)
    if constexpr (has_array_forms) {
      if (form == Form::array_array) ELEMENT(Lefts{}, Rights{});
      if (form == Form::array_scalar) ELEMENT(Lefts{}, host_b);
      if (form == Form::scalar_array) ELEMENT(host_a, Rights{});
    }
    if (form == Form::const_temporary) VALUE(std::as_const(a), from_word<B>(in.right));
    if (form == Form::temporary_literal) VALUE(from_word<A>(in.left), B(host_b));
    if (form == Form::moved_constant) VALUE(std::move(a), host_b);
    if (form == Form::literal_const) VALUE(A(host_a), std::as_const(b));
    if (form == Form::constant_moved) VALUE(host_a, std::move(b));
    VALUE(a, b);
#undef ELEMENT
#undef VALUE
  }

  static Case erased() {
    // Beside a signed host integer, some of kiln's functions keep an unsigned value's type.
    const bool is_function = std::string_view(C::name).starts_with("kiln::");
    return {C::name,        typeid(A),
            typeid(B),      typeid(R),
            edge_words<A>,  edge_words<B>,
            on_host,        in_kernel,
            are_same<R>,    !(is_function && kiln::detail::MixedSigns<A, B>),
            has_array_forms};
  }
};

inline constexpr int type_count = std::tuple_size_v<Types>;

template <int K>
void add_case(std::vector<Case>& cases) {
  using C = Construct<K % construct_count>;
  using A = std::tuple_element_t<K / construct_count % type_count, Types>;
  using B = std::tuple_element_t<K / construct_count / type_count, Types>;
  if constexpr (Applies<C, A, B>) cases.push_back(Typed<C, A, B>::erased());
}

/// One of `Shares` parts of all cases. Steps of a large prime visit each case once, in an order
/// that has no pattern.
template <int Share, int Shares>
std::vector<Case> share_of_cases() {
  constexpr long all = construct_count * type_count * type_count, step = 1'000'003;
  constexpr long first = all * Share / Shares, end = all * (Share + 1) / Shares;
  std::vector<Case> cases;
  [&]<long... K>(std::integer_sequence<long, K...>) {
    for (const auto add : {add_case<int((first + K) * step % all)>...}) add(cases);
  }(std::make_integer_sequence<long, end - first>{});
  return cases;
}

}  // namespace conformance
