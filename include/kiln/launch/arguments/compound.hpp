// Tuples, arrays and vectors of arguments. Each part becomes a parameter of its own.
#pragma once

#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include <kiln/lang/values/view_record.hpp>
#include <kiln/launch/arguments/binding.hpp>

namespace kiln::detail {

/// What a trace depends on besides static types: the length of each `std::vector` among a launch's
/// arguments, and each run-time type and rank, in the order in which they appear.
using ArgumentKey = std::vector<std::size_t>;

/// A parameter whose `Binding` has parts. Its `declare` takes the unread part of the key,
/// and it also has `has_key` and `measure(argument, key)`.
template <class P>
concept Compound = requires { Binding<P>::has_key; };

template <class P>
concept HasKey = Compound<P> && Binding<P>::has_key;

template <class P>
P declare_parameter(const std::size_t*& key) {
  if constexpr (Compound<P>) {
    return Binding<P>::declare(key);
  } else {
    return Binding<P>::declare();
  }
}

template <class P, class Host>
void measure_argument(Host& argument, ArgumentKey& key) {
  if constexpr (HasKey<P>) Binding<P>::measure(argument, key);
}

/// What `pack` gives for a compound: a tuple or a vector of what it gives for the parts.
template <class Parts>
struct Packed {
  Parts parts;
};

/// Calls `visit` with the `Argument` of each parameter.
template <class Bytes, class Visit>
void for_each_packed(const Bytes& bytes, Visit visit) {
  visit(as_argument(bytes));
}

template <class Parts, class Visit>
void for_each_packed(const Packed<Parts>& packed, Visit visit) {
  if constexpr (requires { packed.parts.begin(); }) {
    for (const auto& part : packed.parts) for_each_packed(part, visit);
  } else {
    std::apply([&](const auto&... part) { (for_each_packed(part, visit), ...); }, packed.parts);
  }
}

template <class... Parts>
Packed<std::tuple<Parts...>> pack_together(Parts... parts) {
  return {{std::move(parts)...}};
}

/// For all that `std::get` takes apart.
template <class P, class Sequence = std::make_index_sequence<std::tuple_size_v<P>>>
struct TupleBinding;

template <class P, std::size_t... K>
struct TupleBinding<P, std::index_sequence<K...>> {
  template <std::size_t Index>
  using Part = std::tuple_element_t<Index, P>;

  static constexpr bool has_key = (HasKey<Part<K>> || ...);

  static P declare([[maybe_unused]] const std::size_t*& key) {
    return P{declare_parameter<Part<K>>(key)...};
  }

  template <class Host>
  static void measure(Host& argument, ArgumentKey& key) {
    (measure_argument<Part<K>>(std::get<K>(argument), key), ...);
  }

  template <class Host>
  static auto pack([[maybe_unused]] Host& argument, [[maybe_unused]] const ArgumentPlace& place) {
    if constexpr (requires { requires std::tuple_size<Plain<Host>>::value == sizeof...(K); }) {
      return pack_together(Binding<Part<K>>::pack(std::get<K>(argument), place)...);
    } else {
      static_assert(
          always_false<Host>,
          "kiln: this parameter needs a tuple, a pair or a std::array with as many parts");
      return pack_together();
    }
  }
};

template <class... Ps>
struct Binding<std::tuple<Ps...>> : TupleBinding<std::tuple<Ps...>> {};
template <class A, class B>
struct Binding<std::pair<A, B>> : TupleBinding<std::pair<A, B>> {};
template <class P, std::size_t N>
struct Binding<std::array<P, N>> : TupleBinding<std::array<P, N>> {};

template <class P>
struct Binding<std::vector<P>> {
  static constexpr bool has_key = true;

  static std::vector<P> declare(const std::size_t*& key) {
    const std::size_t length = *key++;
    std::vector<P> parts;
    parts.reserve(length);
    while (parts.size() < length) parts.push_back(declare_parameter<P>(key));
    return parts;
  }

  template <class Host>
  static void measure(Host& argument, ArgumentKey& key) {
    key.push_back(std::size(argument));
    for (auto&& part : argument) measure_argument<P>(part, key);
  }

  template <class Host>
  static auto pack(Host& argument, const ArgumentPlace& place) {
    const auto pack_part = [&](auto&& part) {
      return pack_together(Binding<P>::pack(part, place));
    };
    Packed<std::vector<decltype(pack_part(*std::begin(argument)))>> packed;
    packed.parts.reserve(std::size(argument));
    for (auto&& part : argument) packed.parts.push_back(pack_part(part));
    return packed;
  }
};

template <class T>
  requires holds_views<T>
struct Binding<Var<T>> {
  static constexpr bool has_key = false;

  static Var<T> declare(const auto& /*key*/) {
    return Var<T>(PartSource{[](const Type& type, int rank, bool is_const) {
      return Builder::current().add_parameter(type, rank, is_const);
    }});
  }

  template <class Host>
  static auto pack(const Host& argument, const ArgumentPlace& place) {
    if constexpr (std::is_same_v<Host, T>) {
      return boost::hana::unpack(Reflection<T>::fields, [&](auto... field) {
        return pack_together(pack_field(argument.*field.member, place)...);
      });
    } else {
      static_assert(always_false<Host>,
                    "kiln: this argument is not the struct that its Var<T> parameter names");
      return pack_together();
    }
  }

 private:
  template <class Member>
  static auto pack_field(const Member& member, const ArgumentPlace& place) {
    if constexpr (std::is_array_v<Member>) {
      return std::bit_cast<ValueFormOf<Member>>(member);
    } else {
      return Binding<KernelForm<Member>>::pack(member, place);
    }
  }
};

template <class Host>
  requires holds_views<std::remove_const_t<Host>>
struct ParameterFor<Host> : std::type_identity<Var<std::remove_const_t<Host>>> {};

/// The parameter for a part of `Whole`, which is const if that is.
template <class Whole, class Part>
using PartParameter = ParameterOf<std::conditional_t<std::is_const_v<Whole>, const Part, Part>>;

template <class Whole, class = std::remove_const_t<Whole>>
struct CompoundParameter {};

template <class Whole, class... Parts>
struct CompoundParameter<Whole, std::tuple<Parts...>> {
  using type = std::tuple<PartParameter<Whole, Parts>...>;
};

template <class Whole, class A, class B>
struct CompoundParameter<Whole, std::pair<A, B>> {
  using type = std::pair<PartParameter<Whole, A>, PartParameter<Whole, B>>;
};

/// An array of values is one `Var`, so that a kernel can index it as it runs.
template <class Whole, class Part, std::size_t N>
  requires(!Storable<std::array<Part, N>>)
struct CompoundParameter<Whole, std::array<Part, N>> {
  using type = std::array<PartParameter<Whole, Part>, N>;
};

/// A vector of values is most likely data that should have gone through `to_device`.
template <class Whole, class Part>
  requires(!Storable<Part>)
struct CompoundParameter<Whole, std::vector<Part>> {
  using type = std::vector<PartParameter<Whole, Part>>;
};

template <class Host>
  requires requires { typename CompoundParameter<Host>::type; }
struct ParameterFor<Host> : CompoundParameter<Host> {};

}  // namespace kiln::detail
