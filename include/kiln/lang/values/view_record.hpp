// A struct with `View` fields, as a kernel sees it. It is no single value: each field is a `Span`
// or a `Var` of its own, as the parts of a tuple are.
#pragma once

#include <utility>

#include <kiln/ast/builder/functions.hpp>
#include <kiln/lang/control/function_parts.hpp>
#include <kiln/lang/values/record_layout.hpp>

namespace kiln {

namespace detail {

template <class Member>
struct KernelFormOf : std::type_identity<Var<ValueFormOf<Member>>> {};

template <CapturedArray Member>
  requires requires { typename Member::element_type; }
struct KernelFormOf<Member>
    : std::type_identity<Span<typename Member::element_type, Member::rank>> {};

/// The type that a field of a struct has in a kernel.
template <class Member>
using KernelForm = typename KernelFormOf<Member>::type;

/// Gives the nodes of one field after another. The parameters are those of
/// `Builder::add_parameter`.
struct PartSource {
  Callback<NodeIds(const Type& type, int rank, bool is_const)> next;

  template <class Field>
  Field make() const {
    if constexpr (KernelValue<Field>) {
      return Field(FromNode{next(type_of<element_t<Field>>(), not_a_view, false)[0]});
    } else if constexpr (std::is_constructible_v<Field, PartSource>) {
      return Field(*this);
    } else {
      using T = typename Field::element_type;
      return Field(Shape::from_parts(next(type_of<T*>(), Field::rank, std::is_const_v<T>)));
    }
  }
};

template <class T>
  requires holds_views<T>
struct Parts<Var<T>> {
  using type = Var<T>;

  static void flatten(const type& record, NodeIds& nodes) {
    record.kiln_for_each(
        [&]<class Field>(const Field& field) { Parts<Field>::flatten(field, nodes); });
  }

  static void alias(const type& /*record*/) {}

  template <class Source>
  static type make(Source&& source) {
    return type(PartSource{[&](const Type& part, int rank, bool /*is_const*/) {
      return rank == not_a_view ? NodeIds{source.value(part)} : source.span(part, rank);
    }});
  }
};

/// What a kernel makes of a host struct that its lambda has captured.
template <class T>
Var<T> capture_record(const T& host, SourceLocation where) {
  Builder::current(where);
  NodeIds nodes;
  const auto flatten = [&]<class Member>(const Member& member) {
    if constexpr (Storable<ValueFormOf<Member>>) {
      nodes.push_back(constant_of(member));
    } else {
      Parts<KernelForm<Member>>::flatten(member, nodes);
    }
  };
  boost::hana::unpack(Reflection<T>::fields,
                      [&](auto... field) { (flatten(host.*field.member), ...); });
  return Parts<Var<T>>::make(KnownParts{nodes.data()});
}

}  // namespace detail

template <class T>
  requires detail::holds_views<T>
struct Fields<T> : detail::Members<T> {
  using detail::Members<T>::Members;
};

template <class T>
  requires detail::holds_views<T>
class Var<T> : public Methods<T> {
 public:
  using Methods<T>::Methods;

  Var(const T& host, KILN_WHERE) : Var(detail::capture_record(host, where)) {}
};

}  // namespace kiln
