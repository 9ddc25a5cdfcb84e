// `TensorMap<T, N>`, and the copies of whole tiles that TMA makes at one thread's request.
#pragma once

#include <kiln/tile/barrier.hpp>
#include <kiln/tile/untyped/tma.hpp>

namespace kiln {

/// A kernel's parameter, for an `Array` or a `View` that `tma_load` and `tma_store` move tiles of.
/// The tiles span its last two axes. Each launch builds the descriptor.
template <class T, int N = 2>
class TensorMap {
  static_assert(N >= 2 && N <= 5, "kiln: a TensorMap has 2 to 5 axes. Reshape the array");

 public:
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = N;

  explicit TensorMap(const detail::untyped::TensorMap& map) : map_(map) {}

  Var<Index> extent(int axis, KILN_WHERE) const {
    return detail::typed<Index>(map_.extent(axis, where));
  }

 private:
  friend const detail::untyped::TensorMap& untyped_of(const TensorMap& x) { return x.map_; }

  detail::untyped::TensorMap map_;
};

namespace detail {

template <class T, int N>
struct Binding<TensorMap<T, N>> {
  static TensorMap<T, N> declare() { return TensorMap<T, N>(untyped::TensorMap(N)); }

  /// The argument's type is checked as that of a `Span` is.
  template <class Host>
  static ArrayArgument<kiln_TensorMap> pack(Host& argument, const ArgumentPlace& place) {
    const auto view = Binding<Span<T, N>>::pack(argument, place);
    return pack_tensor_map(unpack_view(as_argument(view), N, sizeof(T)), view.memory, place);
  }
};

template <class T, class Element, int N, std::size_t Given>
NodeIds checked_corner(const Subscript (&at)[Given]) {
  static_assert(Given == N, "kiln: give one index for each axis of the TensorMap");
  static_assert(std::is_same_v<const T, const Element>,
                "kiln: the tile and the TensorMap must have the same element type");
  return nodes_of(at);
}

}  // namespace detail

/// Whether an array can go to a `TensorMap`: it is not empty, its last axis is contiguous, and its
/// start and its other strides are positive multiples of 16 bytes. For one that
/// `is_stored_to`, so is the length of its rows.
template <detail::DeviceArray X>
bool fits_tensor_map(const X& array, bool is_stored_to = false) {
  return detail::unmappable(detail::erased(view_of(array)), is_stored_to).empty();
}

/// Starts to fill a tile from the part of an array whose first element is `at`, with 0 outside the
/// array. One thread calls it, and then arrives at `barrier`, whose phase waits for the copy too.
template <class T, class From, int N, std::size_t Given>
void tma_load(const SharedTile<T>& to, const TensorMap<From, N>& from,
              const detail::Subscript (&at)[Given], const Barrier& barrier, KILN_WHERE) {
  detail::untyped::tma_load(untyped_of(to), untyped_of(from),
                            detail::checked_corner<T, From, N>(at), untyped_of(barrier), where);
}

/// As `tma_load`, for a tile that all blocks of the cluster want. One thread of each calls it, with
/// the same arguments. Each fetches a share of the rows, for all.
template <class T, class From, int N, std::size_t Given>
void tma_multicast(const SharedTile<T>& to, const TensorMap<From, N>& from,
                   const detail::Subscript (&at)[Given], const Barrier& barrier, KILN_WHERE) {
  detail::untyped::tma_multicast(untyped_of(to), untyped_of(from),
                                 detail::checked_corner<T, From, N>(at), untyped_of(barrier),
                                 where);
}

/// Starts to copy a tile to the part of an array whose first element is `at`. What lies outside the
/// array is left out. One thread calls it, and `wait_stores` before the tile changes.
template <class To, int N, std::size_t Given, class T>
void tma_store(const TensorMap<To, N>& to, const detail::Subscript (&at)[Given],
               const SharedTile<T>& from, KILN_WHERE) {
  using namespace detail;
  static_assert(!std::is_const_v<To>, "kiln: tma_store needs a TensorMap<T>, not of const T");
  untyped::tma_store(untyped_of(to), checked_corner<T, To, N>(at), untyped_of(from), where);
}

/// Waits until at most `pending` of this thread's `tma_store`s are still reading their tiles.
inline void wait_stores(int pending = 0, KILN_WHERE) {
  using namespace detail;
  demand(pending >= 0, where, {"wait_stores takes 0 or more stores, and not ", pending});
  untyped::perform(Op::wait_stores, {pending});
}

/// Shows this thread's writes to shared memory to `tma_store` and `warpgroup_mma`. Each thread that
/// wrote calls it, and then passes a barrier, before either of the two starts.
inline void async_fence(KILN_WHERE) { detail::perform(detail::Op::async_fence, {}, where); }

}  // namespace kiln
