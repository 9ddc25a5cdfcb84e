#include <numeric>
#include <random>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <class T = int>
std::vector<T> counting(std::size_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{0});
  return values;
}

/// How far each element is from `base`, in row-major order.
template <class T, int N>
std::vector<std::size_t> offsets(const View<T, N>& view, const void* base) {
  if constexpr (N == 0) {
    return {static_cast<std::size_t>(view.data() - static_cast<const T*>(base))};
  } else {
    std::vector<std::size_t> all;
    for (Index k = 0; k < view.extent(0); ++k) {
      for (const std::size_t offset : offsets(view[k], base)) all.push_back(offset);
    }
    return all;
  }
}

/// Checks a copy between two views of `memory` against the same copy on the host.
template <int N>
void check_copy(Array<int>& memory, const View<int, N>& to, const View<int, N>& from) {
  Ints expected = counting(static_cast<std::size_t>(memory.size()));
  copy(memory, expected);
  const auto targets = offsets(to, memory.data());
  const auto sources = offsets(from, memory.data());
  for (std::size_t k = 0; k < targets.size(); ++k)
    expected[targets[k]] = static_cast<int>(sources[k]);
  copy(to, from);
  CHECK(to_host(memory) == expected);
}

template <class... Extents>
std::array<Index, sizeof...(Extents)> shape(Extents... extents) {
  return {extents...};
}

template <class X>
concept Sliceable = requires(X array) { std::forward<X>(array).slice(0, 1); };

template <class X>
concept Viewable = requires(X array) { view_of(std::forward<X>(array)); };

}  // namespace

TEST_CASE("slices follow NumPy") {
  const auto a = to_device({10, 20, 30, 40, 50});
  CHECK(to_host(a.slice(none, none, -1)) == Ints{50, 40, 30, 20, 10});
  CHECK(to_host(a.slice(none, none, -2)) == Ints{50, 30, 10});
  CHECK(to_host(a.slice(-2, 99)) == Ints{40, 50});
  CHECK(to_host(a.slice(3, -99, -3)) == Ints{40, 10});
  CHECK(to_host(a.slice(1, none, INT64_MAX)) == Ints{20});
  CHECK(to_host(a.slice(4, 2)).empty());
  check_throws<ShapeError>([&] { a.slice(0, 1, 0); }, {here(), "step of this slice is 0"});
}

TEST_CASE("axes can be indexed, sliced, permuted, added and removed") {
  auto a = to_device(counting(24), 2, 3, 4);
  CHECK(a(1, 2, 3).item() == 23);
  CHECK(to_host(a(1, 0)) == Ints{12, 13, 14, 15});
  CHECK(to_host(slice<2>(a, 3, none, -3)[1]) == Ints{15, 12, 19, 16, 23, 20});
  CHECK(a.permute(1, 2, 0).extents() == shape(3, 4, 2));
  CHECK(to_host(a.permute(1, 2, 0)(2, 1)) == Ints{9, 21});
  CHECK(to_host(squeeze<1>(slice<1>(a, 1, 2))) == Ints{4, 5, 6, 7, 16, 17, 18, 19});
  CHECK(unsqueeze<1>(a).extents() == shape(2, 1, 3, 4));
  CHECK(unsqueeze<1>(a).is_contiguous());
  CHECK(!a.transpose().is_contiguous());
  CHECK(a[0].size_bytes() == 48);

  check_throws<ShapeError>([&] { a(1, 3); }, {here(), "index 3", "axis 1 of {2, 3, 4}"});
  check_throws<ShapeError>([&] { a[-1]; }, {here(), "index -1"});
  check_throws<ShapeError>([&] { a.permute(0, 2, 2); }, {here(), "{2, 3, 4} by {0, 2, 2}"});
  check_throws<ShapeError>([&] { squeeze<0>(a); }, {here(), "axis 0 of {2, 3, 4}"});
}

TEST_CASE("reshape, broadcast and split never copy") {
  auto a = to_device(counting(12), 3, 4);
  CHECK(a.reshape(-1, 2).extents() == shape(6, 2));
  CHECK(to_host(slice<1>(a, none, none, 2).reshape(-1)) == Ints{0, 2, 4, 6, 8, 10});
  CHECK(to_host(a[1].slice(0, 2).broadcast_to(2, 2)) == Ints{4, 5, 4, 5});
  const auto pieces = split(a.reshape(-1), 5);
  REQUIRE(pieces.size() == 3);
  CHECK(to_host(pieces[2]) == Ints{10, 11});
  CHECK(to_host(split<1>(a, 3)[1]) == Ints{3, 7, 11});

  check_throws<ShapeError>([&] { a.reshape(5, -1); }, {here(), "{3, 4} to {5, -1}"});
  check_throws<ShapeError>([&] { a.transpose().reshape(12); }, {"copy it to a new array"});
  check_throws<ShapeError>([&] { a.broadcast_to(3, 5); }, {here(), "{3, 4} to {3, 5}"});
  check_throws<ShapeError>([&] { split(a, 0); }, {here(), "pieces of 0"});
}

TEST_CASE("as views the same bytes as another type") {
  auto a = to_device(Ints{1, 0, 0x3f80'0000, 0, 5, 0, 6, 0}, 2, 4);
  CHECK(as<float>(a.transpose())(2, 0).item() == 1.0F);
  CHECK(as<std::uint8_t>(a).extents() == shape(2, 16));
  CHECK(to_host(as<std::int64_t>(a.slice(none, none, -1))) ==
        std::vector<std::int64_t>{5, 6, 1, 0x3f80'0000});
  static_assert(std::is_same_v<decltype(as<float>(std::as_const(a))), View<const float, 2>>);

  check_throws<ShapeError>([&] { as<char>(a.transpose()); }, {here(), "stride of 1"});
  check_throws<ShapeError>([&] { as<double>(a[0].slice(0, 3)); }, {"whole number"});
  check_throws<ShapeError>([&] { as<double>(a[0].slice(1, 3)); }, {"aligned to 8", "4 bytes past"});
}

TEST_CASE("arrays may have rank 0 or no elements") {
  auto one = full(3);
  const auto other = full(4);
  copy(one, other);
  CHECK(one.item() == 4);
  fill(one, 5);
  CHECK(to_host(one.broadcast_to(3)) == Ints{5, 5, 5});

  auto hollow = zeros<int>(3, 0);
  const auto flipped = full(1, 0, 3);
  copy(hollow, flipped.transpose());
  fill(hollow, 1);
  CHECK(to_host(hollow[2]).empty());
  CHECK(to_host(to_device(Ints{})).empty());
}

TEST_CASE("memory that a kernel would fault on cannot be viewed") {
  alignas(int) std::array<char, 8> bytes{};
  int* const odd = reinterpret_cast<int*>(bytes.data() + 1);
  int* const null = nullptr;
  check_throws<ShapeError>([&] { view_of(odd, {1}); }, {here(), "aligned to 4", "1 bytes past"});
  check_throws<ShapeError>([&] { view_of(null, {2, 3}); }, {here(), "null pointer", "{2, 3}"});
  CHECK(view_of(null, {2, 0}).size() == 0);
  check_throws<Error>([] { Array<int, 0>().item(); }, {here(), "no memory"});
}

TEST_CASE("a view of a temporary array does not compile") {
  static_assert(Sliceable<Array<int>&> && Sliceable<View<int>> && !Sliceable<Array<int>>);
  static_assert(!std::is_convertible_v<Array<int>, View<const int>>);
  static_assert(!std::is_convertible_v<Array<int>, View<int>>);
  static_assert(Viewable<ForeignArray<int>&> && !Viewable<ForeignArray<int>>);
#ifdef __clang__
  const char* fix = "deleted";  // It shows the signature only in a note.
#else
  const char* fix = "name_the_Array_first";
#endif
  check_contains(first_error("zeros<int>(4).slice(0, 2);"), {fix});
  check_contains(first_error("View<const int> v = zeros<int>(4);"), {fix});
}

TEST_CASE("copy takes any strides and any overlap") {
  auto memory = empty<int>(600);
  std::mt19937 random(1);
  const auto pick = [&](int count) { return static_cast<int>(random() % unsigned(count)); };
  const auto some_view = [&](const std::array<Index, 3>& extents) {
    std::array order{0, 1, 2};
    std::shuffle(order.begin(), order.end(), random);
    const auto cube = memory.slice(pick(80), none).slice(0, 512).reshape(8, 8, 8);
    View<int, 3> view = cube.permute(order[0], order[1], order[2]);
    for (const Index extent : extents) {
      const int step = (extent <= 4 ? 1 + pick(2) : 1) * (pick(3) == 0 ? -1 : 1);
      view = view.slice(none, none, step).slice(0, extent).permute(1, 2, 0);
    }
    return view;
  };
  for (int round = 0; round < 200; ++round) {
    const auto extent = [&] { return std::min(1 + pick(14), 8); };
    const auto extents = shape(extent(), extent(), extent());
    check_copy(memory, some_view(extents), some_view(extents));
  }
  check_copy(memory, memory.slice(1, none), memory.slice(0, -1));
  check_copy(memory, memory.slice(0, -1), memory.slice(1, none));
  check_copy(memory, memory.slice(0, 9), memory[4].broadcast_to(9));
}

TEST_CASE("a transposing copy handles ragged tiles and batches") {
  constexpr int size = 2 * 70 * 131;
  auto memory = empty<int>(2 * size);
  const auto to = memory.slice(0, size);
  const auto from = memory.slice(size, none);
  check_copy(memory, to.reshape(2, 131, 70), from.reshape(2, 70, 131).permute(0, 2, 1));
  check_copy(memory, to.reshape(131, 2, 70), from.reshape(70, 2, 131).transpose());
  const auto square = memory.slice(0, 100 * 100).reshape(1, 100, 100);
  check_copy(memory, square, square.permute(0, 2, 1));
}

TEST_CASE("a copy of long rows handles ragged ends, steps and batches") {
  const Ints all = counting(std::size_t{2} * 3 * 700);
  const auto whole = to_device(all, 2, 3, 700);
  auto to = full(-1, 2, 3, 301);
  copy(slice<2>(to, 0, 300), slice<2>(whole, 650, 50, -2));
  std::vector<int> expected;
  for (std::size_t row = 0; row < 6; ++row) {
    for (std::size_t k = 0; k < 300; ++k) expected.push_back(all[700 * row + 650 - 2 * k]);
    expected.push_back(-1);
  }
  CHECK(to_host(to) == expected);
}

TEST_CASE("copy moves elements of any type") {
  struct Rgb {
    char red, green, blue;
  };
  const auto colours = to_device(std::vector<Rgb>{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}});
  const auto picked = to_host(colours.slice(none, none, -2));
  CHECK(Ints{picked[0].red, picked[0].blue, picked[1].green} == Ints{7, 9, 2});
  const auto flags = to_device({true, false, false});
  CHECK(to_host(flags.slice(none, none, -1)) == std::vector{false, false, true});
}

TEST_CASE("copy goes to and from host memory, with gaps on either side") {
  auto a = zeros<int>(2, 3);
  Ints host = counting(6);
  copy(a.transpose(), host);
  CHECK(to_host(a) == Ints{0, 2, 4, 1, 3, 5});
  copy(a, view_of(host.data(), {2, 3}).slice(none, none, -1));
  CHECK(to_host(a) == Ints{3, 4, 5, 0, 1, 2});

  const Stream stream;
  copy(host, a.transpose(), stream);
  CHECK(host == Ints{3, 0, 4, 1, 5, 2});
  Ints wide(8, -1);
  copy(view_of(wide.data(), {2, 2}, {4, 2}), slice<1>(a, 1, none));
  CHECK(wide == Ints{4, -1, 5, -1, 1, -1, 2, -1});
  check_throws<ShapeError>([&] { copy(a, wide); }, {here(), "{2, 3}", "a range of 8"});
}

TEST_CASE("copy refuses other shapes, and a destination that overlaps itself") {
  auto a = full(1, 12);
  const auto b = zeros<int>(3, 2);
  check_throws<ShapeError>([&] { copy(a.reshape(2, 6), b); }, {here(), "{3, 2}", "{2, 6}"});
  check_throws<ShapeError>([&] { copy(a[0].broadcast_to(3, 2), b); }, {here(), "overlaps itself"});
  check_throws<ShapeError>([&] { fill(view_of(a.data(), {3, 2}, {2, 4}), 0); },
                           {"overlaps itself"});
  CHECK(to_host(a) == Ints(12, 1));
  copy(view_of(a.data(), {3, 2}, {2, 3}), b);  // Interleaved, but distinct.
  CHECK(to_host(a.slice(0, 8)) == Ints{0, 1, 0, 0, 0, 0, 1, 0});
}

TEST_CASE("fill takes any view") {
  auto a = zeros<int>(3, 3);
  fill(slice<1>(a, none, none, -2).transpose(), 7);
  fill(a(1, 1), 1);
  CHECK(to_host(a) == Ints{7, 0, 7, 7, 1, 7, 7, 0, 7});
}

TEST_CASE("offsets go past 2^31") {
  constexpr Index far = (Index{1} << 31) + 8;
  auto bytes = empty<std::uint8_t>(far + 1);  // The CPU device touches only three pages of it.
  const auto sparse = bytes.slice(none, none, far / 2);
  copy(sparse, std::vector<std::uint8_t>{1, 2, 3});
  CHECK(bytes[far].item() == 3);
  CHECK(to_host(bytes.slice(none, none, -far / 2)) == std::vector<std::uint8_t>{3, 2, 1});
}
