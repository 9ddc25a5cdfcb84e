#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

static_assert(std::is_trivial_v<Half> && sizeof(Half) == 2 && alignof(BFloat16) == 2);
static_assert(std::is_same_v<decltype(Half{} + 1), Half>);
static_assert(std::is_same_v<decltype(1.0f * Half{}), float>);
static_assert(std::is_same_v<decltype(Half{} - BFloat16{}), float>);
template <class T>
concept HasRemainder = requires(T x) {
  x % 2;
};
static_assert(!HasRemainder<Half>);

TEST_CASE_TEMPLATE("16-bit floats compute in kernels", T, Half, BFloat16) {
  const auto body = [](Span<T> a) {
    a[2] = a[0] * a[1] + 1;
    a[3] = max(a[0], a[1]) / 2.0f;
    a[4] = cast<int>(-a[0]) + cast<Index>(a[1]);
    a[5] = select(a[0] < 2 && a[1] != a[0], T(7), a[0]);
    a[1] += 0.5;
    a[0] = cast<Half>(a[0]) + cast<BFloat16>(a[0]);
  };
  CHECK(run<T>({1.5, 3, 0, 0, 0, 0}, body) == std::vector<T>{3, 3.5, 5.5, 1.5, 2, 7});
  for (const int arch : {75, 80, 90}) CHECK(!kernel(body).compile(Arch{arch}).cubin().empty());
}
