// The array algorithms on random tasks, each beside the fastest of CUB, PyTorch and CuPy.
// KILN_BENCH_SEEDS="first count" names other tasks.
#include <cstdio>
#include <optional>

#include <kiln/algorithm.hpp>
#include <kiln/random.hpp>

#include "baselines/cub.hpp"
#include "harness.hpp"
#include "random_shapes.hpp"

using namespace kiln;
using namespace harness;
using namespace random_shapes;

namespace {

using Doubles = std::vector<double>;

/// What a task should make of one line.
Doubles expected_of(const Task& task, Doubles line) {
  const auto size = static_cast<double>(line.size());
  const auto greatest = std::ranges::max_element(line);
  const auto total = [&] { return std::reduce(line.begin(), line.end()); };
  Doubles result;
  switch (task.operation) {
    case Operation::sum: return {total()};
    case Operation::max: return {*greatest};
    case Operation::argmax: return {static_cast<double>(greatest - line.begin())};
    case Operation::variance: {
      const double mean = total() / size;
      for (double& value : line) value = (value - mean) * (value - mean);
      return {total() / size};
    }
    case Operation::softmax: {
      for (double& value : line) value = std::exp(value);
      const double all = total();
      for (double& value : line) value /= all;
      return line;
    }
    case Operation::scan: std::partial_sum(line.begin(), line.end(), line.begin()); return line;
    case Operation::permute: return line;
    case Operation::copy_if:
      std::erase_if(line, [&](double value) { return value <= static_cast<double>(task.count); });
      return line;
    case Operation::histogram:
      result.resize(static_cast<std::size_t>(task.count) + 1);
      for (const double value : line)
        ++result[static_cast<std::size_t>(static_cast<long double>(value) * task.count / task.top)];
      result.pop_back();
      return result;
    case Operation::sort: std::ranges::sort(line); return line;
    case Operation::top_k:
      std::partial_sort(line.begin(), line.begin() + task.count, line.end(), std::greater{});
      return {line.begin(), line.begin() + task.count};
    case Operation::argsort: break;
  }
  std::vector<std::pair<double, double>> pairs;
  for (const double value : line) pairs.emplace_back(value, pairs.size());
  std::ranges::sort(pairs);
  for (const auto& pair : pairs) result.push_back(pair.second);
  return result;
}

/// One task in kiln and in CUB. All views have four axes, of which the task's is the last.
template <class T>
class Race {
 public:
  explicit Race(const Task& task)
      : task_(task),
        storage_(empty<T>(task.storage_size)),
        results_(empty<T>(task.size())),
        words_(empty<Index>(2 * task.size())) {
    const auto draw = [](auto i, auto out, auto power, auto top) {
      auto generator = philox(1, i);
      out[i] = cast<T>(pow(random_uniform<double>(generator), power) * top);
    };
    parallel_for(storage_.size(), draw, storage_, task.is_skewed ? 16.0 : 1.0,
                 static_cast<double>(task.top) * 0.999);
    std::vector<Index> dense(task.extents.size(), 1);
    for (std::size_t k = dense.size() - 1; k-- > 0;) dense[k] = dense[k + 1] * task.extents[k + 1];
    x_ = arranged(storage_.data() + task.start, task.strides);
    y_ = arranged(results_.data(), dense);
  }

  void run() {
    switch (task_.operation) {
      case Operation::sum: return keep(sum<3>(x_));
      case Operation::max: return keep(max<3>(x_));
      case Operation::argmax: return keep(argmax<3>(x_));
      case Operation::scan: return inclusive_scan<3>(y_, x_);
      case Operation::permute: return copy(y_, x_);
      case Operation::copy_if: return keep(copy_if(results_, x_, x_ > static_cast<T>(task_.count)));
      case Operation::histogram:
        if constexpr (std::is_integral_v<T>)
          return histogram(counts(), x_);
        else
          return histogram(counts(), x_, 0, task_.top);
      // The peers leave their input as it is.
      case Operation::sort: return copy(y_, x_), sort<3>(y_);
      case Operation::argsort: return keep(argsort(x_));
      case Operation::top_k: return keep(std::get<0>(top_k(x_, task_.count)));
      default: break;
    }
    if constexpr (!std::is_integral_v<T>) {
      if (task_.operation == Operation::variance) return keep(variance<3>(x_));
      const auto wide = cast<std::conditional_t<sizeof(T) == 2, float, T>>(x_);
      const auto weights = exp(wide - lazy::max<3>(wide));
      assign(y_, weights / lazy::sum<3>(weights));
    }
  }

  /// Empty if CUB has no such algorithm for this layout.
  Work in_cub() {
    using Theirs = std::conditional_t<std::is_same_v<T, Half>, __half, T>;
    const Index length = task_.is_along_axis() ? x_.extent(3) : task_.size(), size = task_.size();
    const with_cub::Rows<Theirs> rows{reinterpret_cast<Theirs*>(x_.data()),
                                      static_cast<int>(size / length), static_cast<int>(length)};
    if ((task_.storage != Storage::dense && task_.storage != Storage::shifted) || x_.stride(3) != 1)
      return {};
    auto* const out = reinterpret_cast<Theirs*>(results_.data());
    Index* const words = words_.data();
    const auto count = static_cast<int>(task_.count), top = static_cast<int>(task_.top);
    switch (task_.operation) {
      case Operation::sum: return [=] { rows.sum(out); };
      case Operation::max: return [=] { rows.max(out); };
      case Operation::argmax: return [=] { rows.argmax(words); };
      case Operation::sort: return [=] { rows.sort(out); };
      case Operation::argsort:
        return rows.rows == 1 ? Work([=] { rows.sort(out, words, words + size); }) : Work();
      case Operation::scan: return [=] { rows.inclusive_sum(out); };
      case Operation::copy_if:
        return [=] { rows.copy_above(out, words, static_cast<Theirs>(count)); };
      case Operation::histogram:
        return [=, bins = counts()] { rows.histogram(bins.data(), count, top); };
      default: return {};
    }
  }

  /// Against the host: everything, or else the first line, the last and one between.
  void check() {
    fill(results_, T(77));
    run();
    if (task_.operation == Operation::histogram) return compare(doubles(counts()), doubles(x_));
    if (task_.operation == Operation::permute) return compare(doubles(y_), doubles(x_));
    if (task_.operation == Operation::copy_if)
      return compare(doubles(results_.slice(0, static_cast<Index>(fetch_(0)[0]))), doubles(x_));
    for (int halves = task_.size() == x_.extent(3) ? 2 : 0; halves <= 2; ++halves)
      compare(fetch_ ? fetch_(halves) : line_of(y_, halves), line_of(x_, halves));
  }

  /// A copy of as many elements.
  void copy_densely() { copy(results_, storage_.slice(0, task_.size())); }

 private:
  void compare(const Doubles& actual, Doubles input) const {
    const Doubles expected = expected_of(task_, std::move(input));
    const bool rounds = !std::is_integral_v<T> && task_.operation != Operation::max &&
                        task_.operation != Operation::argmax && task_.operation <= Operation::scan;
    const auto is_right = [&](double ours, double exact) {
      if (task_.operation == Operation::scan && std::is_integral_v<T>)
        return ours == static_cast<T>(static_cast<Index>(exact));
      if (!rounds) return ours == exact;
      if (sizeof(T) == 2 && task_.operation == Operation::scan && exact > 65'000)
        return ours > 64'000;
      return std::abs(ours - exact) <= (sizeof(T) == 2 ? 1e-3 * exact + 1e-7 : 1e-4 * exact);
    };
    require(std::ranges::equal(actual, expected, is_right), task_.title() + " is wrong");
  }

  View<T, 4> arranged(T* data, const std::vector<Index>& given) const {
    std::vector<Index> extents = task_.extents, strides = given;
    for (auto* numbers : {&extents, &strides}) {
      const auto axis = numbers->begin() + static_cast<Index>(task_.axis);
      if (task_.is_along_axis()) std::rotate(axis, axis + 1, numbers->end());
      numbers->insert(numbers->begin(), Task::most_axes - numbers->size(), 1);
    }
    return view_of(data, {extents[0], extents[1], extents[2], extents[3]},
                   {strides[0], strides[1], strides[2], strides[3]});
  }

  View<unsigned> counts() {
    return view_of(reinterpret_cast<unsigned*>(words_.data()), {task_.count});
  }

  static Doubles doubles(const auto& array) {
    const auto values = to_host(array);
    return {values.begin(), values.end()};
  }

  /// The line that is this many halves of the way along each outer axis.
  template <class Array>
  static Doubles line_of(const Array& array, int halves) {
    if constexpr (Array::rank < 3) {
      return doubles(array);
    } else {
      const auto index = [&](int axis) { return (array.extent(axis) - 1) * halves / 2; };
      return doubles(array[index(0)][index(1)][index(2)]);
    }
  }

  template <class R, int N>
  void keep(Array<R, N> result) {
    fetch_ = [kept = std::make_shared<Array<R, N>>(std::move(result))](int halves) {
      return line_of(*kept, halves);
    };
  }

  const Task& task_;
  Array<T> storage_, results_;
  Array<Index> words_;
  View<T, 4> x_, y_;
  std::function<Doubles(int)> fetch_;  ///< A line of the last result, if the algorithm returns it.
};

Summary against_peers, against_copy;

template <class T>
void race(const Task& task, std::optional<Peer> peer) {
  Race<T> race(task);
  race.check();
  if (const Work cub = race.in_cub()) {
    const Peer timed = time_as_peer("CUB", cub);
    if (!peer || median_of(timed) < median_of(*peer)) peer = timed;
  }
  if (!peer) return;
  const double seconds = compare_with_peer(task.title(), [&] { race.run(); }, *peer);
  against_peers.add(seconds, median_of(*peer));
  if (task.operation != Operation::scan && task.operation != Operation::permute) return;
  const Peer copy = time_as_peer("a copy", [&] { race.copy_densely(); });
  against_copy.add(compare_with_peer(
                       task.title() + ", against a copy", [&] { race.run(); }, copy),
                   median_of(copy));
}

const Group group("random_shapes", [] {
  std::vector<Task> tasks;
  std::vector<std::string> cases;
  for (const unsigned seed : chosen_seeds(120))
    cases.push_back(tasks.emplace_back(seed).peer_case());
  const std::vector<Peer> peers = run_peer("Arrays", cases);
  constexpr std::array races{race<float>, race<Half>, race<double>, race<int>, race<std::uint8_t>};
  for (std::size_t k = 0; k < tasks.size(); ++k) {
    races[static_cast<std::size_t>(tasks[k].element)](
        tasks[k],
        peers.empty() ? std::nullopt : std::optional(Peer{"PyTorch or CuPy", peers[k].seconds}));
  }
  against_peers.print(peers.empty() ? "Against CUB alone" : "Against the fastest peer");
  against_copy.print("Scans and permutes against a copy");
});

}  // namespace
