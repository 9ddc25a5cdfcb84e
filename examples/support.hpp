// What the examples share that has nothing to do with kernels: options, checks, progress, pictures.
#pragma once

#include <unistd.h>

#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <kiln/kiln.hpp>

namespace example {

using kiln::Index;

/// A size that keeps a GPU busy, or one that the CPU device gets through in a moment.
inline Index gpu_or_cpu(Index on_gpu, Index on_cpu) {
  return kiln::Device::current().is_gpu() ? on_gpu : on_cpu;
}

/// An option such as `--steps 100`. Its variable holds the default.
struct Option {
  Option(std::string flag, std::string& variable, std::string help)
      : name(std::move(flag)), meaning(std::move(help)), text(&variable) {}
  Option(std::string flag, Index& variable, Index limit, std::string help)
      : name(std::move(flag)), meaning(std::move(help)), count(&variable), most(limit) {}

  std::string value() const { return text ? *text : std::to_string(*count); }

  void set(const std::string& given) const {
    if (text) {
      *text = given;
      return;
    }
    const char* const end = given.data() + given.size();
    const auto [stop, error] = std::from_chars(given.data(), end, *count);
    if (error != std::errc() || stop != end || *count < 1 || *count > most) {
      throw std::invalid_argument(name + " takes a whole number from 1 to " + std::to_string(most) +
                                  ", not \"" + given + '"');
    }
  }

  std::string name, meaning;
  std::string* text = nullptr;
  Index* count = nullptr;
  Index most = 0;
};

/// Sets the variables of the options that are given. `--help` lists them all, and exits.
inline void parse_options(int argc, char** argv, const std::vector<Option>& options) {
  std::string help = "The options are:";
  for (const Option& option : options)
    help += "\n  " + option.name + " \"" + option.value() + "\": " + option.meaning;

  const auto find = [&](const std::string& name) -> const Option& {
    for (const Option& option : options) {
      if (option.name == name) return option;
    }
    throw std::invalid_argument("there is no option \"" + name + "\". " + help);
  };
  for (int k = 1; k < argc; k += 2) {
    if (argv[k] == std::string("--help")) {
      std::puts(help.c_str());
      std::exit(EXIT_SUCCESS);
    }
    const Option& option = find(argv[k]);
    if (k + 1 == argc) throw std::invalid_argument(option.name + " needs a value");
    option.set(argv[k + 1]);
  }
}

/// What `main` returns after an error.
inline int report(const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return EXIT_FAILURE;
}

inline void check(bool is_right, const std::string& problem) {
  if (!is_right) throw std::runtime_error("wrong result: " + problem);
}

/// A NaN is near nothing.
inline void check_near(const char* name, double value, double expected, double tolerance) {
  if (std::abs(value - expected) <= tolerance) return;
  char figures[100];
  std::snprintf(figures, sizeof figures, " is %.9g, not %.9g give or take %.2g", value, expected,
                tolerance);
  check(false, name + std::string(figures));
}

/// The wall-clock time of `work` and of all that it queues. kiln/bench.hpp measures with more care.
template <class Work>
double milliseconds(const Work& work) {
  using namespace std::chrono;
  kiln::synchronize();
  const auto start = steady_clock::now();
  work();
  kiln::synchronize();
  return duration<double, std::milli>(steady_clock::now() - start).count();
}

/// A line that a terminal shows until the next one replaces it. An empty one clears it.
inline void show_progress(const std::string& line) {
  if (isatty(STDERR_FILENO) != 0) std::fprintf(stderr, "\r\033[K%s", line.c_str());
}

/// Writes rows x columns x 3 bytes of red, green and blue as a PPM file.
inline void write_picture(const std::string& path, kiln::View<const std::uint8_t, 3> picture) {
  const std::vector<std::uint8_t> pixels = kiln::to_host(picture);
  std::ofstream file(path, std::ios::binary);
  file << "P6\n" << picture.extent(1) << ' ' << picture.extent(0) << "\n255\n";
  file.write(reinterpret_cast<const char*>(pixels.data()), picture.size());
  if (!file.flush()) throw std::runtime_error("cannot write the picture \"" + path + '"');
  std::printf("picture:    %s\n", path.c_str());
}

}  // namespace example
