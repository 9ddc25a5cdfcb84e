// Drops a block of jelly and a block of snow, by the material point method, and draws them.
//
// Particles carry the material. Each step spreads their momentum and stress over a grid, applies
// gravity and the walls there, and reads the velocities back.
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include <kiln/linalg.hpp>

#include "support.hpp"

using namespace kiln;

using Vector = Vec<float, 2>;
using Matrix = Mat<float, 2, 2>;
using Node = Vec<float, 3>;  ///< Momentum, or later velocity, and then mass.

struct Particle {
  Vector position, velocity;
  Matrix deformation, velocity_gradient;
  bool is_snow;
};
KILN_STRUCT(Particle, position, velocity, deformation, velocity_gradient, is_snow);

namespace {

constexpr float gravity = 10;
constexpr float stiffness = 200;  ///< Both of Lamé's parameters, for a density of 1.
constexpr int wall = 3;           ///< In cells.
constexpr int picture_side = 512;

/// The unit square under a grid. Its methods are for a lambda that has captured it.
struct World {
  explicit World(Index side) : grid(empty<Node>(side, side)), cells(static_cast<float>(side)) {}

  /// Calls `visit(node, weight, offset)` for the nine nodes that a quadratic B-spline reaches.
  void for_nodes_near(const Var<Vector>& position, auto visit) {
    const auto first = cast<int>(position * cells - 0.5f);
    const auto f = position * cells - first;
    const Var<Vector> weights[]{0.5f * powi(1.5f - f, 2), 0.75f - powi(f - 1, 2),
                                0.5f * powi(f - 0.5f, 2)};
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        const Vec<int, 2> shift{i, j};
        visit(first + shift, weights[i].x * weights[j].y, (shift - f) / cells);
      }
    }
  }

  void scatter(Var<Particle>& p) {
    const Var<Matrix> stretched = (Matrix::identity() + step * p.velocity_gradient) * p.deformation;
    const auto [u, stretch, v] = svd(stretched);
    // Snow forgets all but a little of its stretch, and so keeps its new shape.
    const auto s = select(p.is_snow, clamp(stretch, 0.975f, 1.0045f), stretch);
    const Var<Matrix> f = u * Var<Matrix>{s.x, 0, 0, s.y} * transpose(v);
    p.deformation = f;

    // The fixed corotated model resists all that is not a rotation, and any change of volume.
    const auto volume = determinant(f);
    const auto stress = stiffness * (2 * (f - u * transpose(v)) * transpose(f) +
                                     volume * (volume - 1) * Matrix::identity());
    const auto affine = p.velocity_gradient - 4 * step * cells * cells * stress;
    const auto velocity = p.velocity;
    for_nodes_near(p.position, [&](const auto& node, const auto& weight, const auto& offset) {
      atomic_add(grid(node), weight * Var<Node>{velocity + affine * offset, 1});
    });
  }

  void push(const Var<Vec<int, 2>>& at) {
    auto& node = grid(at);
    auto velocity = Var<Vector>{node.x, node.y} / max(node.z, 1e-10f);
    velocity.y -= step * gravity;
    velocity = select(at < wall, max(velocity, 0), velocity);
    velocity = select(at > cells - wall, min(velocity, 0), velocity);
    node = {velocity, node.z};
  }

  void gather(Var<Particle>& p) {
    Var<Vector> velocity;
    Var<Matrix> gradient;
    for_nodes_near(p.position, [&](const auto& at, const auto& weight, const auto& offset) {
      const auto node = grid(at);
      const auto share = weight * Var<Vector>{node.x, node.y};
      velocity += share;
      gradient += outer(share, offset);
    });
    p.velocity = velocity;
    p.velocity_gradient = 4 * cells * cells * gradient;
    p.position = clamp(p.position + step * velocity, 1 / cells, 1 - 2 / cells);
  }

  Array<Node, 2> grid;
  float cells;
  float step = 0.0125f / cells;  ///< A sound wave must cross less than a cell in it.
};

/// Two squares that spin, with four particles to a cell.
std::vector<Particle> make_blocks(Index cells) {
  const int side = static_cast<int>(cells / 2);
  const Matrix spin{0, -3, 3, 0};
  std::vector<Particle> particles;
  for (const bool is_snow : {false, true}) {
    for (int k = 0; k < side * side; ++k) {
      const Vector arm = (Vec<int, 2>{k / side, k % side} + 0.5f) * 0.25f / side - 0.125f;
      const Vector centre{is_snow ? 0.7f : 0.3f, 0.5f};
      particles.push_back({centre + arm, spin * arm, Matrix::identity(), spin, is_snow});
    }
  }
  return particles;
}

/// The means over one block.
struct Summary {
  Summary(const std::vector<Particle>& particles, bool is_snow) {
    const float share = 2 / static_cast<float>(particles.size());
    for (const Particle& p : particles) {
      if (p.is_snow != is_snow) continue;
      centre += share * p.position;
      velocity += share * p.velocity;
      energy += share * (dot(p.velocity, p.velocity) / 2 + gravity * p.position.y);
      volume += share * determinant(p.deformation);
    }
  }

  Vector centre{}, velocity{};
  float energy = 0, volume = 0;
};

Array<std::uint8_t, 3> draw(const Array<Particle>& particles, Index cells) {
  auto picture = zeros<std::uint8_t>(picture_side, picture_side, 3);
  const Index width = ceil_div(picture_side, 2 * cells);
  parallel_for(particles.size(), [&](auto i) {
    const auto p = particles[i];
    const auto corner = cast<int>(p.position * picture_side);
    for (auto k : range(width * width)) {
      const auto row = max(picture_side - 1 - corner.y - k / width, 0);
      const auto column = min(corner.x + k % width, picture_side - 1);
      // Atomic, since particles overlap.
      atomic_store(picture(row, column, 0), 240);
      atomic_store(picture(row, column, 1), select(p.is_snow, 240, 90));
      atomic_store(picture(row, column, 2), select(p.is_snow, 255, 60));
    }
  });
  return picture;
}

}  // namespace

int main(int argc, char** argv) try {
  Index cells = example::gpu_or_cpu(128, 32);
  std::string path = "material_points.ppm";
  example::parse_options(argc, argv,
                         {{"--cells", cells, 2048, "along each side of the grid, at least 32"},
                          {"--picture", path, "the file to write"}});
  if (cells < 32) throw std::invalid_argument("--cells takes at least 32");

  auto particles = to_device(make_blocks(cells));
  World world(cells);
  // Returns the time that has passed, which is a whole number of steps.
  const auto advance = [&](float seconds) {
    const int steps = static_cast<int>(seconds / world.step);
    for (int k = 0; k < steps; ++k) {
      fill(world.grid, Node{});
      parallel_for(particles.size(), [&](auto i) { world.scatter(particles[i]); });
      parallel_for(world.grid.extents(), [&](auto i, auto j) { world.push({i, j}); });
      parallel_for(particles.size(), [&](auto i) { world.gather(particles[i]); });
    }
    return static_cast<float>(steps) * world.step;
  };
  const Summary start(to_host(particles), false);

  // Until a block lands, its stresses must cancel, and leave only gravity.
  const float time = advance(0.15f);
  for (const bool is_snow : {false, true}) {
    const Summary falling(to_host(particles), is_snow);
    example::check_near("the speed of the fall", falling.velocity.y, -gravity * time, 0.01);
    example::check_near("the drift", falling.velocity.x, 0, 0.01);
  }

  advance(0.35f);
  const Summary jelly(to_host(particles), false), snow(to_host(particles), true);
  std::printf("device:     %s\n", Device::current().name().c_str());
  std::printf("particles:  %ld\n", static_cast<long>(particles.size()));
  std::printf("height:     %.3f for the jelly, %.3f for the snow\n", jelly.centre.y, snow.centre.y);
  example::check_near("the jelly's volume", jelly.volume, 1, 0.05);
  example::check(jelly.energy < start.energy, "the jelly has gained energy");
  example::check(jelly.centre.y > snow.centre.y + 0.05f,
                 "the jelly has not bounced above the snow");
  const auto picture = draw(particles, cells);
  example::write_picture(path, picture);
} catch (const std::exception& error) {
  return example::report(error);
}
