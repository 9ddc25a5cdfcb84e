// Draws the Mandelbrot set.
#include <cstdint>
#include <cstdio>
#include <string>

#include <kiln/kiln.hpp>

#include "support.hpp"

using namespace kiln;

namespace {

constexpr int width = 1536;
constexpr int height = 1024;
constexpr int most_steps = 256;

/// How long the point takes to escape, with a fraction that smooths the colours. 0 if it stays.
Var<float> escape_time(const Var<float>& real, const Var<float>& imaginary) {
  Var<float> x = 0, y = 0, time = 0;
  for (auto step : range(most_steps)) {
    auto radius_squared = x * x + y * y;
    if_(radius_squared > 256, [&] {
      time = step + 3 - log2(log2(radius_squared));
      break_();
    });
    auto next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
  }
  return time;
}

void paint(View<std::uint8_t, 3> picture) {
  parallel_for({.name = "mandelbrot"}, {height, width}, [&](auto row, auto column) {
    auto time = escape_time(column * (3.3f / width) - 2.3f, row * (2.2f / height) - 1.1f);
    // A plain C++ loop runs while the lambda is traced, so this one unrolls.
    for (int channel = 0; channel < 3; ++channel) {
      auto wave = cos(3.0f + 0.15f * time + 0.5f * static_cast<float>(channel));
      picture(row, column, channel) = select(time > 0, 128 + 127 * wave, 0);
    }
  });
}

}  // namespace

int main(int argc, char** argv) try {
  std::string path = "mandelbrot.ppm";
  example::parse_options(argc, argv, {{"--picture", path, "the file to write"}});

  auto picture = empty<std::uint8_t>(height, width, 3);
  const auto draw = [&] { paint(picture); };

  std::printf("device:     %s\n", Device::current().name().c_str());
  std::printf("first call: %.2f ms, with compiling or loading\n", example::milliseconds(draw));
  std::printf("next call:  %.2f ms for %d x %d pixels\n", example::milliseconds(draw), width,
              height);

  example::check(picture(height / 2, width * 2 / 3, 2).item() == 0, "the set is not black");
  example::check(picture(0, 0, 2).item() != 0, "the corner is black");
  example::write_picture(path, picture);
} catch (const std::exception& error) {
  return example::report(error);
}
