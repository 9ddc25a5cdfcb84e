// What a tile kernel refuses, with the user's line and what to do instead.
#include <cstdint>

#include <kiln/tile_kernel.hpp>

#include "support/lines.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Row = Span<int>;

/// Checks that `body` is refused as the kernel is made, before any launch.
template <class Body>
void check_refused(Body body, Parts parts,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  check_throws<TraceError>([&] { tile_kernel(body); }, parts, where);
}

const auto store_positions = [](Row x) { store_tile(x, {0}, iota_tile(8)); };

constexpr const char* loop_over_parts = "Loop over parts of the data";

}  // namespace

TEST_CASE("a tile kernel cannot ask for its thread") {
  check_refused([](Row x) { x[0] = thread_idx().x; },
                {place_of("thread_idx()"), "cannot use thread_idx", "iota_tile for positions"});
  check_refused([](Row x) { x[0] = block_dim().x; }, {here(), "cannot use block_dim"});
  check_refused([](Row x) { x[global_id()] = 1; }, {here(), "kiln chooses its threads"});
}

TEST_CASE("a tile kernel has no shared arrays, barriers or warp operations") {
  check_refused([](Row x) { x[0] = shared<int>(4)[0]; }, {here(), "cannot use shared arrays"});
  check_refused([](Row) { syncthreads(); }, {here(), "cannot use syncthreads"});
  check_refused([](Row) { grid_sync(); }, {here(), "cannot use grid_sync"});
  check_refused([](Row) { syncwarp(); }, {here(), "cannot use syncwarp"});
}

TEST_CASE("threads are refused inside a map and inside a device function too") {
  const auto own = [](Var<int> k) { return k + thread_idx().x; };
  check_refused([&](Row x) { store_tile(x, {0}, map(own, iota_tile(8))); },
                {place_of("k + thread_idx()"), "cannot use thread_idx"});

  const auto wait = device_function([](Var<int>) { syncthreads(); });
  check_refused([&](Row x) { wait(x[0]); }, {place_of("syncthreads();"), "cannot use syncthreads"});
}

TEST_CASE("tiles exist only in the body of a tile kernel") {
  check_throws<TraceError>([] { kernel([](Row x) { load_tile(x, {0}, {8}); }); },
                           {place_of("load_tile"), "Give this lambda to tile_kernel"});
  check_throws<TraceError>([] { iota_tile(8); }, {here(), "only while a kernel is traced"});

  const auto total = device_function([](Row x) { return sum(load_tile(x, {0}, {8})); });
  check_refused([&](Row x) { total(x); },
                {place_of("load_tile"), "a device_function cannot work on tiles"});

  const auto nested = [](Var<int> k) { return k + max(iota_tile(4)); };
  check_refused([&](Row) { map(nested, iota_tile(8)); },
                {place_of("iota_tile(4)"), "inside a function of single elements"});
}

TEST_CASE("an extent must be positive") {
  check_refused([](Row) { iota_tile(0); }, {here(), "shape {0}", "must be 1 or more"});
  check_refused([](Row) { full_tile(1, 4, -2); }, {here(), "shape {4, -2}", "must be 1 or more"});
  check_refused([](Row x) { load_tile(x, {0}, {0}); }, {here(), "must be 1 or more"});
}

TEST_CASE("shapes that do not broadcast are both named") {
  const auto body = [](Row) {
    const auto matrix = full_tile(1, 4, 8);
    const auto column = iota_tile(4);
    return void(matrix + column);
  };
  check_refused(body, {place_of("matrix + column"), "{4, 8} and {4}", "unsqueeze<1>(t)"});
}

TEST_CASE("an assignment cannot change a tile's shape") {
  const auto assigns = [](Row) {
    auto tile = iota_tile(4);
    const auto longer = iota_tile(8);
    tile = longer;
  };
  check_refused(assigns, {place_of("tile = longer"), "shape {8} to one of shape {4}"});

  const auto grows = [](Row) {
    auto column = full_tile(0, 4, 1);
    const auto row = iota_tile(8);
    column += row;
  };
  check_refused(grows, {place_of("column += row"), "shape {4, 8} to one of shape {4, 1}"});
}

TEST_CASE("a reshape keeps the number of elements") {
  check_refused([](Row) { iota_tile(12).reshape(5, 2); }, {here(), "{12} to {5, 2}", "stay 12"});
  check_refused([](Row) { iota_tile(12).reshape(5, -1); }, {here(), "{12} to {5, -1}"});
  check_refused([](Row) { iota_tile(12).reshape(-1, -1); }, {here(), "{-1, -1}"});
}

TEST_CASE("a tile has no extent beyond its rank") {
  check_throws<Error>([] { tile_kernel([](Row) { iota_tile(4).extent(1); }); },
                      {place_of("extent(1)"), "rank 1 has no axis 1"});
}

TEST_CASE("mma names the three shapes that do not fit") {
  const auto body = [](Row) {
    auto sums = full_tile(0.0f, 16, 8);
    const auto a = full_tile(1.0f, 16, 32), b = full_tile(1.0f, 8, 32);
    mma(sums, a, b);
  };
  check_refused(body, {place_of("mma("), "{16, 32} and {8, 32} to {16, 8}", "{m, k}, {k, n}"});
}

TEST_CASE("a tile cannot be used after the branch that made it") {
  const auto body = [](Row x) {
    std::optional<Tile<int>> kept;
    if_(x[0] > 0, [&] { kept.emplace(iota_tile(8)); });
    store_tile(x, {0}, *kept);
  };
  check_refused(body, {place_of("*kept"), "outside the branch or loop that made it"});
}

TEST_CASE("a function of elements cannot change a value of the block") {
  const auto body = [](Row x) {
    Var<int> total = 0;
    map([&](Var<int> k) { total += k; }, iota_tile(8));
    x[0] = total;
  };
  check_refused(body, {place_of("total += k"), "a value of the whole block", "reduce that tile"});

  const auto histogram = [](Row x) {
    const auto counts = local<int>(8);
    map([&](Var<int> k) { counts[k] = 1; }, iota_tile(8));
    x[0] = counts[x[1]];
  };
  check_refused(histogram, {place_of("counts[k] = 1"), "a value of the whole block"});
}

TEST_CASE("a function of elements cannot leave the kernel or its loop") {
  const auto leave = [](Var<int> k) { if_(k > 3, [] { return_(); }); };
  check_refused([&](Row) { map(leave, iota_tile(8)); },
                {place_of("return_()"), "return_() cannot leave", "Use select or if_"});

  const auto breaks = [](Row x) {
    for (const auto trip : range(x[0])) map([&](Var<int> k) { break_if(k > trip); }, iota_tile(8));
  };
  check_refused(breaks, {place_of("break_if"), "break_() is not inside a device loop"});
}

TEST_CASE("the operation of a reduction or a scan cannot write to memory") {
  const auto noting = [](Row x) {
    return [=](Var<int> a, Var<int> b) -> Var<int> { return x[0] = a, a + b; };
  };
  check_refused([&](Row x) { x[1] = reduce(iota_tile(8), noting(x)); },
                {place_of("reduce("), "may only compute its result"});
  check_refused([&](Row x) { store_tile(x, {0}, inclusive_scan(iota_tile(8), noting(x))); },
                {place_of("inclusive_scan("), "may only compute its result"});
}

TEST_CASE("a tile cannot be stored in a local array") {
  const auto body = [](Row x) {
    const auto scratch = local<int>(8);
    store_tile(scratch, {0}, iota_tile(8));
    x[0] = scratch[x[1]];
  };
  check_refused(body, {place_of("store_tile"), "stored in a local array", "Keep it as a Tile"});
}

TEST_CASE("one statement cannot write both to a local array and to memory") {
  const auto set_both = device_function([](Row a, Row b) { a[0] = 1, b[0] = 2; });
  const auto body = [&](Row x) {
    const auto scratch = local<int>(8);
    set_both(scratch, x);
    x[1] = scratch[x[2]];
  };
  check_refused(body, {place_of("set_both(scratch"), "must be separate statements"});
}

TEST_CASE("a tile with too many elements says to loop over parts") {
  check_refused([](Row) { full_tile(1, 1024, 1024); },
                {place_of("full_tile"), "{1024, 1024} is too large", loop_over_parts});
  check_refused([](Row) { iota_tile(Index{1} << 40); }, {here(), "{1099511627776} is too large"});
  check_refused([](Row) { return void(full_tile(1, 1024, 1) + iota_tile(1024)); },
                {place_of("iota_tile"), "{1024, 1024} is too large"});
}

TEST_CASE("a tile may fill the registers, and no more") {
  const auto copy_of = [](Index size) {
    return [=](Row x) { store_tile(x, {size}, load_tile(x, {0}, {size})); };
  };
  CHECK_NOTHROW(tile_kernel(copy_of(65'536)));
  check_refused(copy_of(65'537),
                {place_of("load_tile"), "65537 elements has 262148 bytes", loop_over_parts});
}

TEST_CASE("tiles that are too large together are refused where they meet") {
  const auto body = [](Row x) {
    const auto a = load_tile(x, {0}, {50'000});
    const auto b = load_tile(x, {1}, {50'000});
    const auto c = load_tile(x, {2}, {50'000});
    store_tile(x, {0}, c), store_tile(x, {1}, b), store_tile(x, {2}, a);
  };
  check_refused(body, {place_of("const auto c"), "alive here have 600000 bytes", loop_over_parts});
}

TEST_CASE("factors must fit shared memory") {
  const auto body = [](Row) {
    auto sums = full_tile(0.0f, 64, 64);
    mma(sums, full_tile(Half(1), 64, 1024), full_tile(Half(1), 1024, 64));
  };
  check_refused(body, {place_of("mma("), "{64, 1024} and {1024, 64}", loop_over_parts});
}

TEST_CASE("tiles that only a larger GPU could hold name the architecture") {
  const auto body = [](Span<float, 2> c, Span<const Half, 2> a, Span<const Half, 2> b) {
    auto sums = full_tile(0.0f, 64, 64);
    mma(sums, load_tile(a, {0, 0}, {64, 512}), load_tile(b, {0, 0}, {512, 64}));
    store_tile(c, {0, 0}, sums);
  };
  const auto product = tile_kernel(body);
  check_throws<TraceError>([&] { product.compile(Arch{75}); },
                           {place_of("tile_kernel(body)"), "sm_75 has 65536", loop_over_parts});
}

TEST_CASE("options that make no sense for tiles are refused") {
  const auto with = [](const KernelOptions& options) {
    return [=] { tile_kernel(store_positions, options); };
  };
  const std::string place = place_of("tile_kernel(");
  check_throws<TraceError>(with({.max_cluster_blocks = 2}), {place, "Give .cluster"});
  check_throws<TraceError>(with({.max_threads = 64, .warps = 4}),
                           {place, ".max_threads is 64", "needs 128 threads"});
  check_throws<TraceError>(with({.warps = 33}), {place, ".warps is 33", "1 to 32"});
  check_throws<TraceError>(with({.warps = -1}), {place, ".warps is -1"});
  check_throws<TraceError>(with({.stages = 17}), {place, ".stages is 17", "1 to 16"});
}

TEST_CASE("warps and stages are only for tile kernels") {
  const auto body = [](Row x) { x[0] = 1; };
  check_throws<TraceError>([&] { kernel(body, {.warps = 4}); }, {here(), ".warps is for a tile_"});
  check_throws<TraceError>([&] { kernel(body, {.stages = 2}); }, {here(), ".stages is for a"});
}

TEST_CASE("a launch that cannot run names the caller's line") {
  auto x = zeros<int>(8);
  const TileKernel<void(Row)> empty;
  check_throws<LaunchError>([&] { empty(1, x); }, {here(), "is empty"});
  const auto positions = tile_kernel(store_positions);
  check_throws<LaunchError>([&] { positions(-1, x); }, {here(), "a grid of -1"});
  check_throws<LaunchError>([&] { positions({1, 1, 70'000}, x); }, {here(), "{1, 1, 70000}"});
}

TEST_CASE("too few warps for a tile are refused") {
  const auto body = [](Span<float> x) { store_tile(x, {0}, load_tile(x, {0}, {20'000})); };
  check_throws<TraceError>([&] { tile_kernel(body, {.warps = 2})(1, zeros<float>(1)); },
                           {"80000 bytes", ".warps = 2", "Give more warps"});
}
