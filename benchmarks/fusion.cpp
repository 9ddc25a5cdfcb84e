// parallel_for and array expressions, beside nvcc and CuPy.
#include <cmath>

#include <kiln/algorithm.hpp>

#include "baselines/plain.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

constexpr std::array counts{1 << 12, 1 << 20, 1 << 24, 100'000'007, 1 << 28};

/// Checks that `ours` and `theirs` make the same of a copy of `start`, and then times them.
template <class Ours, class Theirs>
void race(const std::string& title, View<const float> start, Ours ours, Theirs theirs,
          double bytes) {
  auto expected = eval(start);
  auto out = eval(start);
  theirs(expected);
  ours(out);
  auto differences = zeros<int>();
  parallel_for(
      out.size(),
      [](auto i, auto a, auto b, auto count) {
        if_(!(abs(a[i] - b[i]) < 1e-5f), [&] { count() = 1; });
      },
      out, expected, differences);
  require(differences.item() == 0, title + " differs from its baseline");
  compare_on_device(title, [&] { ours(out); }, {"nvcc", [&] { theirs(out); }}, {.bytes = bytes});
}

void race_saxpy() {
  const auto all = to_device(random_floats(counts.back() + 1));
  const auto run = [&](const std::string& title, int n, int offset) {
    const auto x = all.slice(offset, offset + n);
    const auto start = all.slice(none, -n - 1, -1);
    const auto plain = [&](auto& y) { plain::saxpy(0.5f, x.data(), y.data(), n); };
    const auto saxpy = [](auto i, auto a, auto from, auto to) { to[i] = a * from[i] + to[i]; };
    race(
        "parallel_for saxpy, " + title, start, [&](auto& y) { parallel_for(n, saxpy, 0.5f, x, y); },
        plain, 12.0 * n);
    if (n < counts.back()) return;
    race("y += a * x, " + title, start, [&](auto& y) { y += 0.5f * x; }, plain, 12.0 * n);
  };
  for (const int n : counts) run(std::to_string(n), n, 0);
  run("unaligned", counts.back(), 1);
}

void race_stencil() {
  const auto stencil = [](auto i, auto j, auto out, auto in) {
    if_(i > 0 && j > 0 && i < in.extent(0) - 1 && j < in.extent(1) - 1, [&] {
      out(i, j) = 0.2f * (in(i, j) + in(i - 1, j) + in(i + 1, j) + in(i, j - 1) + in(i, j + 1));
    });
  };
  for (const int n : {64, 1024, 4096, 5003, 8192}) {
    const auto in = to_device(random_floats(n * n), n, n);
    race(
        "parallel_for stencil, " + std::to_string(n) + "^2", in.reshape(-1),
        [&](auto& out) { parallel_for({n, n}, stencil, out.reshape(n, n), in); },
        [&](auto& out) { plain::stencil(out.data(), in.data(), n); }, 8.0 * n * n);
  }
}

void race_cupy() {
  std::vector<std::string> cases;
  for (const int n : counts) cases.push_back("expression:" + std::to_string(n));
  const std::vector<Peer> rivals = run_peer("CuPy", cases);
  if (rivals.empty()) return;
  const auto xs = to_device(random_floats(counts.back()));
  const auto ys = eval(xs.slice(none, none, -1));
  for (std::size_t k = 0; k < counts.size(); ++k) {
    const auto x = xs.slice(0, counts[k]), y = ys.slice(0, counts[k]);
    auto z = full(NAN, counts[k]);
    compare_with_peer("2x + y sin y, " + std::to_string(counts[k]),
                      [&] { assign(z, 2 * x + y * sin(y)); }, rivals[k],
                      {.bytes = 12.0 * counts[k]});
    for (const int i : {0, counts[k] / 3, counts[k] - 1}) {
      const float b = y[i].item();
      require_close({z[i].item()}, {2 * x[i].item() + b * std::sin(b)}, 1e-5f, "2x + y sin y");
    }
  }
}

const Group saxpy_group("saxpy", race_saxpy);
const Group stencil_group("stencil", race_stencil);
const Group expression_group("expression", race_cupy);

}  // namespace
