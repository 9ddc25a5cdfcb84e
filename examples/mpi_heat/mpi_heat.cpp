// The heat equation on a plate whose rows are dealt out to MPI ranks. Before each step, neighbours
// exchange their edge rows. The result must equal that of one process, bit for bit.
//
//   mpirun -n 4 mpi_heat           through MPI. Ranks may share a GPU, or have none
//   mpirun -n 4 mpi_heat --nccl    through NCCL. Each rank needs a GPU of its own
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>
#include <optional>
#include <string_view>
#include <vector>

#include <kiln/interop/mpi.hpp>
#include <kiln/kiln.hpp>
#ifdef WITH_NCCL
#include <kiln/interop/nccl.hpp>
#endif

using namespace kiln;

namespace {

constexpr int rows = 203;  // Ranks get unequal shares.
constexpr int columns = 128;
constexpr int steps = 100;
constexpr double rate = 0.2;
constexpr int skipped = 77;

/// The exact temperature: two waves that are 0 around the plate, each fading at its own rate.
double exact(Index row, Index column, int step) {
  const auto wave = [&](int down, int across) {
    const double y = std::numbers::pi * down / (rows + 1);
    const double x = std::numbers::pi * across / (columns + 1);
    const double fading = 1 - rate * (4 - 2 * std::cos(y) - 2 * std::cos(x));
    return std::pow(fading, step) * std::sin(y * static_cast<double>(row + 1)) *
           std::sin(x * static_cast<double>(column + 1));
  };
  return wave(1, 1) + wave(10, 3);
}

/// Some of the plate's rows, with a border of one cell around them.
class Strip {
 public:
  Strip(int first, int last)
      : now_(zeros<double>(last - first + 2, columns + 2)),
        next_(zeros<double>(last - first + 2, columns + 2)) {
    std::vector<double> start;
    for (int row = first; row < last; ++row) {
      for (int column = 0; column < columns; ++column) start.push_back(exact(row, column, 0));
    }
    copy(inside(), start);
  }

  View<double, 2> inside() { return slice<1>(now_.slice(1, -1), 1, -1); }

  /// Sends the edge rows to the neighbours' borders.
  void exchange(auto& ranks) {
    std::optional<int> above, below;
    if (ranks.rank() > 0) above = ranks.rank() - 1;
    if (ranks.rank() + 1 < ranks.size()) below = ranks.rank() + 1;
    const Index bottom = now_.extent(0) - 1;
    ranks.send_receive(now_[1], above, now_[bottom], below);
    ranks.send_receive(now_[bottom - 1], below, now_[0], above);
  }

  void step() {
    parallel_for({now_.extent(0) - 2, columns}, [this](auto row, auto column) {
      const Var<Index> i = row + 1, j = column + 1;
      const auto around = now_(i - 1, j) + now_(i + 1, j) + now_(i, j - 1) + now_(i, j + 1);
      next_(i, j) = now_(i, j) + rate * (around - 4 * now_(i, j));
    });
    std::swap(now_, next_);
  }

 private:
  Array<double, 2> now_, next_;
};

/// Every rank gets the whole plate.
std::vector<double> solve_together(auto& ranks) {
  const int first = rows * ranks.rank() / ranks.size();
  const int last = rows * (ranks.rank() + 1) / ranks.size();
  Strip strip(first, last);
  for (int step = 0; step < steps; ++step) {
    strip.exchange(ranks);
    strip.step();
  }
  auto plate = zeros<double>(rows, columns);
  copy(plate.slice(first, last), strip.inside());
  ranks.all_reduce(plate);
  return to_host(plate);
}

std::vector<double> solve_alone() {
  Strip strip(0, rows);
  for (int step = 0; step < steps; ++step) strip.step();
  return to_host(strip.inside());
}

int run(auto& ranks, const char* library) {
  const std::vector<double> plate = solve_together(ranks);
  const bool is_same = plate == solve_alone();
  double error = 0;
  for (Index k = 0; k < std::ssize(plate); ++k) {
    const double found = plate[static_cast<std::size_t>(k)];
    error = std::max(error, std::abs(found - exact(k / columns, k % columns, steps)));
  }
  std::printf("rank %d of %d, on %s with %s: %s one process's result, and %.1e from exact\n",
              ranks.rank(), ranks.size(), Device::current().name().c_str(), library,
              is_same ? "equal to" : "NOT", error);
  return is_same && error < 1e-12 ? 0 : 1;
}

int run(bool wants_nccl) {
  mpi::select_device();
  mpi::Communicator world;
  if (world.size() > rows) throw Error("there are more ranks than the plate has rows");
  if (!wants_nccl) return run(world, world.is_cuda_aware() ? "CUDA-aware MPI" : "MPI");
#ifdef WITH_NCCL
  int lacks_gpu = mpi::local_rank() >= Device::gpu_count() || !Device::current().is_gpu();
  world.all_reduce(view_of(&lacks_gpu, {1}));
  if (lacks_gpu == 0) {
    nccl::Communicator gpus(world);
    return run(gpus, "NCCL");
  }
#endif
  if (world.rank() == 0) std::puts("skipped: --nccl needs NCCL, and a GPU for each rank");
  return skipped;
}

}  // namespace

int main(int argc, char** argv) {
  const bool wants_nccl = argc == 2 && std::string_view(argv[1]) == "--nccl";
  if (argc > 1 && !wants_nccl) {
    std::fputs("usage: mpirun -n RANKS mpi_heat [--nccl]\n", stderr);
    return 2;
  }
  MPI_Init(&argc, &argv);
  try {
    const int status = run(wants_nccl);
    MPI_Finalize();
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return MPI_Abort(MPI_COMM_WORLD, 1);  // Or the other ranks would wait for this one.
  }
}
