// Filters a picture along its rows and its columns, with taps from the command line:
//
//   filter --taps "-1 0 4 0 -1" --input photo.ppm
//
// The kernels are built after the taps are known. The loop over them unrolls, and a tap of 0 leaves
// no code. Run it with KILN_DUMP=source to see that.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <kiln/kiln.hpp>

#include "support.hpp"

using namespace kiln;

namespace {

using Picture = Array<std::uint8_t, 3>;

std::vector<float> parse_taps(const std::string& text) {
  std::istringstream words(text + ' ');
  std::vector<float> taps;
  for (float tap = 0; !(words >> std::ws).eof(); taps.push_back(tap)) {
    if (!(words >> tap))
      throw std::invalid_argument("--taps takes numbers with spaces between, not \"" + text + '"');
  }
  if (taps.size() % 2 == 0 || taps.size() > 255)
    throw std::invalid_argument("--taps needs an odd number of taps, up to 255");
  return taps;
}

/// Scaled to add up to 1, so that the picture stays as bright. Taps that cancel, as those that find
/// edges do, are scaled by their positive half.
std::vector<float> normalized(std::vector<float> taps) {
  double total = 0, magnitude = 0;
  for (const float tap : taps) {
    total += tap;
    magnitude += std::abs(tap);
  }
  if (magnitude == 0) throw std::invalid_argument("--taps needs a tap that is not 0");
  const double scale = std::abs(total) > magnitude / 100 ? total : magnitude / 2;
  for (float& tap : taps) tap = static_cast<float>(tap / scale);
  return taps;
}

/// The filtered value at `place` in a line of `length` values, whose ends repeat. This is plain C++
/// over `taps`, and host code or kernel code over the rest.
template <class Real>
Real convolve(const std::vector<float>& taps, const auto& place, const auto& length,
              const auto& value_at) {
  Real total = 0;
  Index offset = -std::ssize(taps) / 2;
  for (const float tap : taps) {
    if (tap != 0) total += tap * value_at(clamp(place + offset, 0, length - 1));
    ++offset;
  }
  return total;
}

/// The two arrays may have any element types.
void filter_along(int axis, const std::vector<float>& taps, auto& out, const auto& in) {
  parallel_for({in.extent(0), in.extent(1)}, [&](auto row, auto column) {
    for (int channel = 0; channel < 3; ++channel) {
      const auto value_at = [&](const Var<Index>& at) {
        return axis == 0 ? in(at, column, channel) : in(row, at, channel);
      };
      const auto place = axis == 0 ? row : column;
      out(row, column, channel) = convolve<Var<float>>(taps, place, in.extent(axis), value_at);
    }
  });
}

/// Rings that get closer towards the edge, which shows the frequencies that a filter passes.
Picture rings(Index size) {
  auto picture = empty<std::uint8_t>(size, size, 3);
  const auto width = static_cast<float>(size);
  parallel_for({size, size}, [&](auto row, auto column) {
    const auto phase = (powi(row - width / 2, 2) + powi(column - width / 2, 2)) / (2 * width);
    for (int channel = 0; channel < 3; ++channel)
      picture(row, column, channel) = 128 + 100 * cospi(phase + 0.2f * static_cast<float>(channel));
  });
  return picture;
}

Picture read_picture(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot open \"" + path + '"');
  const auto field = [&]() -> std::istream& {
    for (std::string comment; (file >> std::ws).peek() == '#';) std::getline(file, comment);
    return file;
  };
  std::string format;
  Index columns = 0, rows = 0, brightest = 0;
  field() >> format;
  for (Index* number : {&columns, &rows, &brightest}) field() >> *number;
  if (format != "P6" || brightest != 255 || min(rows, columns) < 1 || max(rows, columns) > 32768)
    throw std::runtime_error('"' + path +
                             "\" is not an 8-bit binary PPM of up to 32768 pixels a side");
  std::vector<std::uint8_t> pixels(static_cast<std::size_t>(rows * columns * 3));
  if (!file.ignore().read(reinterpret_cast<char*>(pixels.data()), std::ssize(pixels)))
    throw std::runtime_error('"' + path + "\" ends before its last pixel");
  return to_device(pixels, rows, columns, 3);
}

/// Sets the green of the diagonal beside the same sums on the host.
void check(const Picture& output, const Picture& input, const std::vector<float>& taps) {
  const Index rows = input.extent(0), columns = input.extent(1);
  const std::vector<std::uint8_t> before = to_host(input), after = to_host(output);
  const auto green = [&](const std::vector<std::uint8_t>& pixels, Index row, Index column) {
    return static_cast<double>(pixels[static_cast<std::size_t>((row * columns + column) * 3 + 1)]);
  };
  for (Index k = 0; k < min(rows, columns); ++k) {
    const auto expected = convolve<double>(taps, k, rows, [&](Index row) {
      return convolve<double>(taps, k, columns, [&](Index at) { return green(before, row, at); });
    });
    example::check_near("a pixel", green(after, k, k), clamp(expected, 0, 255), 1.01);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::string tap_list = "1 0 0 4 6 4 0 0 1", input_path, path = "filter.ppm";
  example::parse_options(argc, argv,
                         {{"--taps", tap_list, "the filter's weights"},
                          {"--input", input_path, "a PPM file to filter, or else a test pattern"},
                          {"--picture", path, "the file to write"}});
  const std::vector<float> taps = normalized(parse_taps(tap_list));
  const Picture input =
      input_path.empty() ? rings(example::gpu_or_cpu(2048, 512)) : read_picture(input_path);

  const Index rows = input.extent(0), columns = input.extent(1);
  auto between = empty<float>(rows, columns, 3);
  auto output = empty_like(input);
  const auto filter = [&] {
    filter_along(1, taps, between, input);
    filter_along(0, taps, output, between);  // Floats saturate into bytes.
  };
  std::printf("first call: %.2f ms, with building the kernels\n", example::milliseconds(filter));
  std::printf("next call:  %.2f ms for %ld x %ld pixels\n", example::milliseconds(filter), columns,
              rows);

  check(output, input, taps);
  example::write_picture(path, output);
} catch (const std::exception& error) {
  return example::report(error);
}
