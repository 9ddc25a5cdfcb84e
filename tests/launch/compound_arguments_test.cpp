// Arguments that have parts, that are captured, or whose parameter kiln must find.
#include <array>
#include <support/programs.hpp>
#include <support/testing.hpp>
#include <tuple>

using namespace kiln;
using namespace testing;

namespace {

template <std::size_t Bytes>
struct Blob {
  std::array<char, Bytes> bytes;
};

using Large = Blob<30000>;
using TooLarge = Blob<40000>;

template <class... Lambdas>
struct Overloads : Lambdas... {
  using Lambdas::operator()...;
};

template <class... Lambdas>
Overloads(Lambdas...) -> Overloads<Lambdas...>;

}  // namespace

KILN_STRUCT(Large, bytes);
KILN_STRUCT(TooLarge, bytes);

TEST_CASE("tuples, pairs and arrays nest, may be empty, and hold views") {
  auto x = to_device({1, 2, 3});
  auto out = zeros<int>(3);
  const auto generic = kernel([](auto nested, auto /*empty*/, auto numbers, auto views) {
    auto [scale, inner] = nested;
    views[1][0] = scale * inner.first[2] + inner.second;
    views[1][1] = numbers[views[0][0]];
    views[1][2] = views.size();
  });
  generic({1, 1}, std::tuple{10, std::pair{view_of(x), 4.5}}, std::tuple{}, std::array{7, 8},
          std::array{view_of(x), view_of(out)});
  CHECK(to_host(out) == Ints{34, 8, 2});
}

TEST_CASE("the parts of a typed tuple are converted, checked and named") {
  const auto add = kernel(
      [](std::tuple<Span<int>, std::array<Var<short>, 2>> job, Var<int> more) {
        auto& [to, terms] = job;
        to[0] = terms[0] + terms[1] + more;
      },
      {.arg_names = {"job", "more"}});
  auto out = zeros<int>(1);
  add({1, 1}, std::forward_as_tuple(out, std::pair{1, 2L}), 3);
  CHECK(out[0].item() == 6);
  check_contains(add.compile(Arch{90}).source(), {"job_0[0] = job_1 + job_2 + more"});
  check_throws<LaunchError>([&] { add({1, 1}, std::tuple{view_of(out), std::array{1, 40000}}, 3); },
                            {"argument 1", "40000"});
}

TEST_CASE("a vector of views is traced once for each length") {
  int traces = 0;
  const auto body = [&](const std::vector<Span<const int>>& parts, Span<int> out) {
    ++traces;
    out[0] = 0;
    for (const auto& part : parts) out[0] += part.sum();
  };
  const Kernel<void(std::vector<Span<const int>>, Span<int>)> total = kernel(body);
  auto x = to_device({1, 2, 4, 8});
  auto out = zeros<int>(1);
  const auto total_of = [&](const std::vector<View<int>>& parts) {
    total({1, 1}, parts, out);
    return out[0].item();
  };
  CHECK(total_of({x, x.slice(0, 1)}) == 16);
  CHECK(total_of({x.slice(none, none, -2), x.slice(2, 3)}) == 14);
  CHECK(traces == 1);
  CHECK(total_of({}) == 0);
  CHECK(traces == 2);
}

TEST_CASE("auto takes vectors of arrays, at any depth") {
  std::vector<std::vector<Array<int>>> groups(2);
  for (const int group : {0, 1, 1})
    groups.at(static_cast<std::size_t>(group)).push_back(zeros<int>(1));
  kernel([](auto first, auto all) {
    for (auto& group : all) {
      for (auto& array : group) array[0] = first++;
    }
  })({1, 1}, 5, groups);
  CHECK(Ints{groups[0][0][0].item(), groups[1][0][0].item(), groups[1][1][0].item()} ==
        Ints{5, 6, 7});
  check_contains(first_error("kernel([](auto) {})({1, 1}, std::vector<float>{1});"), {"to_device"});
}

TEST_CASE("a captured array is held by pointer") {
  auto table = to_device(Ints{1, 2, 3, 4}, 2, 2);
  auto out = zeros<int>(2);
  const auto read = kernel([&, columns = table.transpose()] {
    span_of(out)[global_id()] = span_of(columns)(0, global_id());
  });
  read({1, 2});
  CHECK(to_host(out) == Ints{1, 3});
  copy(table[1], to_device({7, 8}));
  read({1, 2});
  CHECK(to_host(out) == Ints{1, 7});
}

TEST_CASE("a typed parameter beside auto ones is checked on the host") {
  int traces = 0;
  const auto store = kernel([&](Var<short> value, auto out) {
    ++traces;
    out[0] = value;
  });
  auto out = zeros<int>(1);
  store({1, 1}, 3, out);
  store({1, 1}, 4L, out);
  CHECK(out[0].item() == 4);
  CHECK(traces == 1);
  check_throws<LaunchError>([&] { store({1, 1}, 40000, out); }, {"argument 1", "40000", "32767"});
  check_contains(first_error("kernel([](auto, Var<int>) {})({1, 1}, 1, 2.5f);"),
                 {"floating-point argument"});
}

TEST_CASE("among overloads, the exact type wins, and then the one that loses nothing") {
  const auto which = kernel(Overloads{[](Span<int> out, Var<int>) { out[0] = 1; },
                                      [](Span<int> out, Var<double>) { out[0] = 2; }});
  auto out = zeros<int>(1);
  const auto chosen_for = [&](auto value) {
    which({1, 1}, out, value);
    return out[0].item();
  };
  CHECK(Ints{chosen_for(1), chosen_for(1.0), chosen_for(short{1}), chosen_for(1.0f)} ==
        Ints{1, 2, 1, 2});
}

TEST_CASE("arguments may take up to CUDA's limit") {
  const auto last =
      kernel([](auto blob, Span<int> out) { out[0] = blob.bytes[blob.bytes.size() - 1 - out[0]]; },
             {.name = "last"});
  auto out = zeros<int>(1);
  Large large{};
  large.bytes.back() = 9;
  last({1, 1}, large, out);
  CHECK(out[0].item() == 9);
  check_throws<TraceError>([&] { last({1, 1}, TooLarge{}, out); }, {"\"last\"", "400", "32764"});
}
