// How many atomic additions a second device memory takes, by the number of counters that share
// them.
#include <stdexcept>

#include <kiln/bench.hpp>

using namespace kiln;

template <class T>
bench::Measurement count_into(Index counters, Index additions) {
  static const auto count =
      kernel([](Span<T> totals) { atomic_add(totals[global_id() & (totals.size() - 1)], T{1}); });
  auto totals = zeros<T>(counters);
  count(cover(additions), totals);
  if (totals[0].item() != static_cast<T>(additions) / static_cast<T>(counters))
    throw std::runtime_error("an addition was lost");
  return bench::measure([&] { count(cover(additions), totals); },
                        {.operations = additions, .mode = bench::Mode::hot, .max_seconds = 0.02});
}

bench::Report atomics() {
  const int most = Device::current().is_gpu() ? 22 : 10;
  const auto space = bench::types<unsigned, float, double>("type") *
                     bench::axis("counters", bench::powers_of_two(0, most, 2));
  return bench::sweep("atomic_add", space, [&](auto type, Index counters) {
    return count_into<typename decltype(type)::type>(counters, Index{1} << most);
  });
}

int main(int argc, char** argv) { return bench::main(argc, argv, {{"atomics", atomics}}); }
