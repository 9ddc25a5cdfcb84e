// glm's vectors, matrices and quaternions as elements. Kernels compute on them as `Vec` and `Mat`.
#pragma once

#include <cstddef>
#include <cstring>
#include <glm/glm.hpp>
#include <glm/gtc/quaternion.hpp>

#include <kiln/linalg.hpp>

namespace kiln {
namespace detail {

/// For each of glm's types: the type of each `Part`, and kiln's `Native` type for its value.
template <class G>
struct GlmForms {};

template <glm::length_t N, Scalar T, glm::qualifier Q>
struct GlmForms<glm::vec<N, T, Q>> {
  using Part = T;
  using Native = Vec<T, N>;
};

template <glm::length_t Columns, glm::length_t Rows, Scalar T, glm::qualifier Q>
struct GlmForms<glm::mat<Columns, Rows, T, Q>> {
  using Part = glm::vec<Rows, T, Q>;
  using Native = Mat<T, Rows, Columns>;
};

template <Scalar T, glm::qualifier Q>
struct GlmForms<glm::qua<T, Q>> {
  using Part = T;
  using Native = Vec<T, 4>;
};

template <class G>
concept GlmType = requires { typename GlmForms<G>::Native; };

/// Some of glm's settings write out the copy constructors, but they only copy the bytes.
template <GlmType G>
inline constexpr bool copies_as_bytes<G> = true;

template <GlmType G>
struct Element<G> {
  using Part = typename GlmForms<G>::Part;
  using Native = typename GlmForms<G>::Native;

  static constexpr bool is_number = false;
  /// A vector or a quaternion has named lanes, as a `Vec` does.
  static constexpr std::size_t named = Scalar<Part> ? sizeof(G) / sizeof(Part) : 0;
  static constexpr Type type{
      .kind = Type::Kind::array,
      .size = sizeof(G),
      .alignment = alignof(G),
      .element = &description_of<Part>,
      .fields = {Element<Vec<typename G::value_type, 4>>::fields.data(), named}};

  static NodeId constant(const G& value) {
    NodeIds parts;
    // In the order of memory, which a quaternion's `[]` need not follow.
    for (std::size_t k = 0; k < static_cast<std::size_t>(G::length()); ++k) {
      Part part{};
      std::memcpy(static_cast<void*>(&part),
                  reinterpret_cast<const char*>(&value) + k * sizeof part, sizeof part);
      parts.push_back(node_of(part));
    }
    return Builder::current().assemble(type_of<G>(), std::move(parts));
  }
};

template <glm::length_t N, Scalar T, glm::qualifier Q>
struct Members<glm::vec<N, T, Q>> : NamedLanes<T, N> {
  using NamedLanes<T, N>::NamedLanes;
};

/// `m[column][row]`, as in glm.
template <glm::length_t Columns, glm::length_t Rows, Scalar T, glm::qualifier Q>
struct Members<glm::mat<Columns, Rows, T, Q>> : Items<glm::vec<Rows, T, Q>, Columns> {
  using Items<glm::vec<Rows, T, Q>, Columns>::Items;
  void operator()() = delete;  ///< Hides `m(i, j)`, which would read as a row and a column.
};

/// Whether `w` comes first or last depends on glm's version and settings.
template <Scalar T, glm::qualifier Q>
struct Members<glm::qua<T, Q>> {
  using Quaternion = glm::qua<T, Q>;
  static constexpr std::uint32_t first = offsetof(Quaternion, x) / sizeof(T);

  explicit Members(const Handle& whole)
      : x(FromField{whole, first}),
        y(FromField{whole, first + 1}),
        z(FromField{whole, first + 2}),
        w(FromField{whole, (first + 3) % 4}) {}

  Var<T> x, y, z, w;
};

}  // namespace detail

/// Converts to and from the `Vec` or the `Mat` with the same value. A quaternion's is `x`, `y`, `z`
/// and `w`.
template <detail::GlmType G>
struct Fields<G> : detail::Stored<G> {
  using Native = typename detail::GlmForms<G>::Native;
  using detail::Stored<G>::Stored;

  /// Its type is deduced, since braces would take kiln's order for glm's.
  template <detail::AnyValue X>
    requires std::is_same_v<element_t<X>, Native>
  Fields(const X& value) : detail::Stored<G>(from_native(value)) {}

  operator Var<Native>() const {
    using namespace detail::linalg;
    const Var<G> g = static_cast<const Var<G>&>(*this);
    if constexpr (MatValue<Native>) {
      return mat_from<row_count<Native>, column_count<Native>>(
          [&](int i, int j) -> auto& { return g[j][i]; });
    } else if constexpr (requires { g.w; }) {
      return {g.x, g.y, g.z, g.w};
    } else {
      return vec_from<lane_count<Native>>([&](int k) -> auto& { return g[k]; });
    }
  }

 private:
  static detail::FromNode from_native(const Var<Native> value) {
    using namespace detail;
    Var<G> result;
    if constexpr (linalg::MatValue<Native>) {
      const auto columns = linalg::transpose(value);
      for (int j = 0; j < linalg::column_count<Native>; ++j) result[j] = columns[j];
    } else if constexpr (requires { result.w; }) {
      result.x = value.x, result.y = value.y, result.z = value.z, result.w = value.w;
    } else {
      for (int k = 0; k < Native::size(); ++k) result[k] = value[k];
    }
    return FromNode{node_of(result)};
  }
};

}  // namespace kiln
