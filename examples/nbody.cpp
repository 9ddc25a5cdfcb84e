// Two galaxies pass each other, and every star pulls on every other.
//
// Structs serve host and kernel alike, and a block reads the stars through tiles of shared memory.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <numbers>
#include <random>
#include <string>
#include <vector>

#include <kiln/kiln.hpp>

#include "support.hpp"

using namespace kiln;

struct V3 {
  float x, y, z;
};
KILN_STRUCT(V3, x, y, z);

/// Aligned, so that one instruction moves it.
struct alignas(16) Body {
  V3 position;
  float mass;
};
KILN_STRUCT(Body, position, mass);

/// What all bodies do to one place.
struct Field {
  V3 acceleration;
  float potential;
};
KILN_STRUCT(Field, acceleration, potential);

namespace {

constexpr int tile_size = 128;
constexpr float time_step = 0.02f;
constexpr float softening = 0.01f;  ///< Added to squared distances, so that no pull is infinite.

Var<V3> operator+(const Var<V3>& a, const Var<V3>& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
Var<V3> operator-(const Var<V3>& a, const Var<V3>& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
Var<V3> operator*(const Var<float>& s, const Var<V3>& v) { return {s * v.x, s * v.y, s * v.z}; }
auto squared_length(const auto& v) { return v.x * v.x + v.y * v.y + v.z * v.z; }

/// A thread for each body. The block loads a tile of bodies once, and all its threads read them.
void find_fields(Span<Field> fields, Span<const Body> bodies) {
  auto tile = shared<Body>(tile_size);
  const auto count = bodies.size();
  // Threads past the last body stay, since they help to load.
  const auto here = bodies[min(global_id(), count - 1)].position;
  Var<Field> field;
  for (auto first : range(0, count, tile_size)) {
    const auto next = first + thread_idx().x;
    tile[thread_idx().x] = select(next < count, bodies[next], Body{});
    syncthreads();
    Var<Field> part;  // Added to the whole one by one, light stars would be lost in rounding.
    for (auto k : range(tile_size).unroll(16)) {
      const auto other = tile[k];
      const auto offset = other.position - here;
      const auto nearness = rsqrt(squared_length(offset) + softening);
      part.acceleration = part.acceleration + other.mass * powi(nearness, 3) * offset;
      part.potential -= other.mass * nearness;
    }
    field = {field.acceleration + part.acceleration, field.potential + part.potential};
    syncthreads();
  }
  if_(global_id() < count, [&] { fields[global_id()] = field; });
}

class Simulation {
 public:
  Simulation(const std::vector<Body>& bodies, const std::vector<V3>& velocities)
      : bodies_(to_device(bodies)),
        velocities_(to_device(velocities)),
        fields_(empty<Field>(bodies.size())) {
    update_fields();
  }

  /// One step of the leapfrog method, which keeps the energy from drifting. It does not wait.
  void step() {
    kick();
    parallel_for(bodies_.size(), [this](auto i) {
      bodies_[i].position = bodies_[i].position + time_step * velocities_[i];
    });
    update_fields();
    kick();
  }

  double energy() const {
    const std::vector<Body> bodies = to_host(bodies_);
    const std::vector<V3> velocities = to_host(velocities_);
    const std::vector<Field> fields = to_host(fields_);
    double total = 0;
    for (std::size_t k = 0; k < bodies.size(); ++k) {
      const float of_others = fields[k].potential + bodies[k].mass / std::sqrt(softening);
      total += bodies[k].mass * (squared_length(velocities[k]) + of_others) / 2;
    }
    return total;
  }

  View<const Body> bodies() const { return bodies_; }
  View<const Field> fields() const { return fields_; }

 private:
  void update_fields() {
    find_fields_(cover(bodies_.size(), {.block = tile_size}), fields_, bodies_);
  }

  void kick() {
    parallel_for(bodies_.size(), [this](auto i) {
      velocities_[i] = velocities_[i] + time_step / 2 * fields_[i].acceleration;
    });
  }

  Array<Body> bodies_;
  Array<V3> velocities_;
  Array<Field> fields_;
  Kernel<void(Span<Field>, Span<const Body>)> find_fields_ =
      kernel(find_fields, {.name = "find_fields", .fast_math = true});
};

/// Even and odd bodies make a galaxy each: a heavy core, and a disc of stars that circle it.
Simulation two_galaxies(Index count) {
  constexpr float disc_mass = 0.1f;
  std::mt19937 engine(1);
  std::uniform_real_distribution<float> radii(0.2f, 1.2f), angles(0, 2 * std::numbers::pi_v<float>);
  std::vector<Body> bodies;
  std::vector<V3> velocities;
  for (Index k = 0; k < count; ++k) {
    const bool is_core = k >= count - 2;  // The heaviest come last in each sum.
    const float side = k % 2 == 0 ? 1 : -1;
    const float radius = is_core ? 0 : radii(engine);
    const float speed = radius * std::pow(radius * radius + softening, -0.75f);
    const auto [sine, cosine] = sincos(angles(engine));
    bodies.push_back({{3 * side + radius * cosine, side * 1.6f + radius * sine, 0.2f * side},
                      is_core ? 1 : 2 * disc_mass / static_cast<float>(count)});
    velocities.push_back({-0.36f * side - speed * sine, speed * cosine, 0});
  }
  return {bodies, velocities};
}

/// Sets the field at the first body beside a plain sum on the host.
void check_field(const Simulation& simulation) {
  const std::vector<Body> bodies = to_host(simulation.bodies());
  const V3 here = bodies.front().position;
  double pull = 0;
  for (const auto& [there, mass] : bodies) {
    const V3 offset{there.x - here.x, there.y - here.y, there.z - here.z};
    pull += mass * offset.x * std::pow(squared_length(offset) + softening, -1.5);
  }
  const Field field = simulation.fields()[0].item();
  example::check_near("the first body's acceleration", field.acceleration.x, pull,
                      1e-3 * (1 + std::abs(pull)));
}

/// Seen from above, with one galaxy in red and one in blue.
Array<std::uint8_t, 3> photograph(View<const Body> bodies) {
  const int size = bodies.size() < 4096 ? 256 : 768;
  auto light = zeros<int>(size, size, 2);
  parallel_for(bodies.size(), [&](auto i) {
    const auto row = size * (0.5f - bodies[i].position.y / 14);
    const auto column = size * (0.5f + bodies[i].position.x / 14);
    return_if(min(row, column) < 0 || max(row, column) >= size);
    atomic_add(light(cast<int>(row), cast<int>(column), i % 2), 1);
  });

  const float exposure = 3e4f / static_cast<float>(bodies.size());
  auto picture = empty<std::uint8_t>(size, size, 3);
  parallel_for({size, size}, [&](auto row, auto column) {
    const auto red = exposure * light(row, column, 0), blue = exposure * light(row, column, 1);
    picture(row, column, 0) = 255 * tanh(red + 0.3f * blue);
    picture(row, column, 1) = 255 * tanh(0.55f * (red + blue));
    picture(row, column, 2) = 255 * tanh(0.3f * red + blue);
  });
  return picture;
}

}  // namespace

int main(int argc, char** argv) try {
  Index count = example::gpu_or_cpu(65'536, 300);
  Index steps = 600;
  std::string path = "nbody.ppm";
  example::parse_options(argc, argv,
                         {{"--bodies", count, 1 << 22, "how many stars"},
                          {"--steps", steps, 1'000'000, "how many steps of time"},
                          {"--picture", path, "the file to write"}});

  Simulation simulation = two_galaxies(count);
  check_field(simulation);
  const double first_energy = simulation.energy();
  const double time = example::milliseconds([&] {
    for (Index step = 0; step < steps; ++step) {
      simulation.step();
      if (step % 10 != 0) continue;
      synchronize();  // Launches only queue, so without this the count would run ahead.
      example::show_progress("step " + std::to_string(step) + " of " + std::to_string(steps));
    }
  });
  example::show_progress("");

  const double last_energy = simulation.energy();
  std::printf("simulated:  %ld bodies for %ld steps in %.0f ms, with compiling\n", count, steps,
              time);
  std::printf("speed:      %.3g interactions a second\n",
              1e3 * std::pow(count, 2) * static_cast<double>(steps) / time);
  std::printf("energy:     %.5f at first, and %.5f at last\n", first_energy, last_energy);
  example::check_near("the energy", last_energy, first_energy, 0.01 * std::abs(first_energy));
  const auto picture = photograph(simulation.bodies());
  example::write_picture(path, picture);
} catch (const std::exception& error) {
  return example::report(error);
}
