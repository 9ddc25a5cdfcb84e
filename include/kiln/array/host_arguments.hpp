// `copy_in`, `copy_out` and `copy_in_out`: host containers as the arguments of a launch.
#pragma once

#include <array>
#include <exception>
#include <span>

#include <kiln/array/transfer.hpp>

namespace kiln {
namespace detail {

/// A device copy of host elements. Unless they are const, its destructor copies them back.
template <class T, int N>
class [[nodiscard]] Mirror : public View<T, N> {
  using Plain = std::remove_const_t<T>;

 public:
  Mirror(std::span<T> host, const Indices<N>& extents, bool is_read, SourceLocation where)
      : host_(host), array_(extents, where), where_(where) {
    const View<Plain, N> device = array_;
    view_like(host, device, where);  // Checks the length.
    if (is_read) {
      upload_bytes(target_of(device), host.data(), host.size_bytes(), where);
    } else {
      zero_bytes(target_of(device), host.size_bytes());
    }
    View<T, N>::operator=(device);
  }
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;

  /// It waits, so it throws the errors of kernels. The host's elements are then left as they were.
  ~Mirror() noexcept(false) {
    if constexpr (!std::is_const_v<T>) {
      if (std::uncaught_exceptions() == exceptions_)
        download_bytes(host_.data(), source_of(*this), host_.size_bytes(), where_);
    }
  }

 private:
  std::span<T> host_;
  Array<Plain, N> array_;
  SourceLocation where_;
  int exceptions_ = std::uncaught_exceptions();
};

/// A contiguous host range, or else one host object.
template <class X>
auto host_elements(X& host) {
  if constexpr (ContiguousRange<X>) {
    return std::span(std::to_address(std::begin(host)), static_cast<std::size_t>(length_of(host)));
  } else {
    static_assert(!HostRange<X> && !DeviceArray<X>,
                  "kiln: copy_in, copy_out and copy_in_out take a contiguous host range or one "
                  "host object. An Array or a View needs no wrapper");
    return std::span<X>(&host, 1);
  }
}

enum class Direction { in, out, in_out };

template <Direction Way, class X, std::size_t N>
auto mirror(X& host, const std::array<Index, N>& extents, SourceLocation where) {
  const auto elements = host_elements(host);
  using T = typename decltype(elements)::element_type;
  static_assert(Way == Direction::in || !std::is_const_v<T>,
                "kiln: a const container cannot be copied back. Wrap it with copy_in");
  return Mirror<std::conditional_t<Way == Direction::in, const T, T>, N>(
      elements, extents, Way != Direction::out, where);
}

template <Direction Way>
struct MakeMirror {
  /// A range has rank 1, and any other object rank 0.
  template <class X>
  auto operator()(X&& host, SourceLocation where = SourceLocation::current()) const {
    if constexpr (HostRange<X>) {
      return mirror<Way>(host, Indices<1>{length_of(host)}, where);
    } else {
      return mirror<Way>(host, Indices<0>{}, where);
    }
  }

  template <class X, class... Rest>
  auto operator()(X&& host, HostIndex first, const Rest&... rest) const {
    return mirror<Way>(host, std::array{first.value, HostIndex(rest).value...}, first.where);
  }
};

}  // namespace detail

// Each takes a host container, and may take extents. It gives a view of a copy on the device, which
// lasts to the end of the statement, as in `k(cover(n), copy_in(x), copy_out(y))`.

/// The kernel reads it.
inline constexpr detail::MakeMirror<detail::Direction::in> copy_in{};
/// The kernel writes it. The copy starts as zeros, and the statement waits to bring it back.
inline constexpr detail::MakeMirror<detail::Direction::out> copy_out{};
/// The kernel does both.
inline constexpr detail::MakeMirror<detail::Direction::in_out> copy_in_out{};

}  // namespace kiln
