// Runs a program with plain loops, and nothing of kiln.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "tile_kernel/random/program.hpp"

namespace random_tiles {

using Buffer = std::vector<double>;

struct Memory {
  std::array<Buffer, array_types> inputs, outputs;
};

class Reference {
 public:
  Reference(const Program& program, Memory& memory) : program_(program), memory_(memory) {}

  void run() {
    for (block_ = 0; block_ < program_.blocks; ++block_) {
      scalars_ = {1, 2};
      run(program_.body, 0);
    }
  }

 private:
  using Position = std::vector<int>;

  struct Tile {
    Shape shape;
    Buffer values;

    /// It broadcasts.
    double operator()(const Position& at) const {
      int index = 0;
      for (std::size_t k = 0; k < shape.size(); ++k)
        index = index * shape[k] + at[at.size() - shape.size() + k] % shape[k];
      return values[static_cast<std::size_t>(index)];
    }
  };

  static void for_each(const Shape& shape, const std::function<void(const Position&)>& visit) {
    Position at(shape.size());
    for (int left = size_of(shape); left > 0; --left) {
      visit(at);
      for (std::size_t k = at.size(); k-- > 0 && ++at[k] == shape[k];) at[k] = 0;
    }
  }

  static Tile make(const Shape& shape, const std::function<double(const Position&)>& element) {
    Tile made{shape, {}};
    for_each(shape, [&](const Position& at) { made.values.push_back(element(at)); });
    return made;
  }

  static double wrapped(double x) {
    return x - (2 * small + 1) * std::floor((x + small) / (2 * small + 1));
  }

  static double fold(int how, const Buffer& values) {
    const auto is_set = [](double x) { return x != 0; };
    if (how == sum) return std::accumulate(values.begin(), values.end(), 0.0);
    if (how == largest) return std::ranges::max(values);
    if (how == where_least)
      return static_cast<double>(std::ranges::min_element(values) - values.begin());
    if (std::ranges::none_of(values, is_set)) return 0;
    return how == first ? *std::ranges::find_if(values, is_set)
                        : *std::find_if(values.rbegin(), values.rend(), is_set);
  }

  /// The first `length` elements of the line through `at`.
  static Buffer line(const Tile& tile, Position at, int axis, int length) {
    Buffer values;
    for (int& k = at[static_cast<std::size_t>(axis)] = 0; k < length; ++k)
      values.push_back(tile(at));
    return values;
  }

  /// Null outside the span.
  double* element(const Place& place, Position at) {
    const bool is_output = place.is_output || place.type == program_.shared_type;
    const Layout& layout = (is_output ? program_.outputs : program_.inputs)[place.type];
    if (place.is_transposed) std::ranges::reverse(at);
    Position whole{block_, place.plane, place.row, 0};
    std::ranges::copy(at, whole.end() - std::ssize(at));
    int offset = layout.offset;
    for (std::size_t k = 0; k < 4; ++k) {
      if (whole[k] < 0 || whole[k] >= layout.extents[k]) return nullptr;
      offset += whole[k] * layout.strides[k];
    }
    return &(is_output ? memory_.outputs
                       : memory_.inputs)[place.type][static_cast<std::size_t>(offset)];
  }

  double* from_corner(const Place& place, Position at, int trip) {
    for (std::size_t k = 0; k < at.size(); ++k)
      at[k] += place.corner[k].constant + place.corner[k].per_block * block_ +
               place.corner[k].per_trip * trip;
    return element(place, at);
  }

  Tile& tile(int id) { return tiles_[static_cast<std::size_t>(id)]; }
  double& scalar(int id) { return scalars_[static_cast<std::size_t>(id)]; }

  Tile compute(const Statement& s, int trip) {
    const auto each = [&](const std::function<double(double)>& change) {
      return make(tile(s.a).shape, [&](const Position& at) { return change(tile(s.a)(at)); });
    };
    const auto or_else = [](const double* found, double padding) {
      return found != nullptr ? *found : padding;
    };
    switch (s.kind) {
      case Kind::load:
        return make(s.shape, [&](const Position& at) {
          return or_else(from_corner(s.place, at, trip), s.number);
        });
      case Kind::gather:
        return each(
            [&](double x) { return or_else(element(s.place, {static_cast<int>(x) * 9}), 5); });
      case Kind::full: return make(s.shape, [&](const Position&) { return s.number; });
      case Kind::iota: return make(s.shape, [](const Position& at) { return at[0]; });
      case Kind::copy: return tile(s.a);
      case Kind::wrap: return each(wrapped);
      case Kind::with_scalar: return each([&](double x) { return x - scalar(s.b); });
      case Kind::tally: return each([&](double x) { return ++*element(s.place, {0}), x + 1; });
      case Kind::reshape: return {s.shape, tile(s.a).values};
      case Kind::binary: return binary(tile(s.a), tile(s.b), s.mode);
      case Kind::transpose:
        return make({tile(s.a).shape.rbegin(), tile(s.a).shape.rend()},
                    [&](const Position& at) { return tile(s.a)({at.rbegin(), at.rend()}); });
      case Kind::scan: return scan(tile(s.a), s.number, s.mode);
      default: {
        Shape rest = tile(s.a).shape;
        const int length = rest[static_cast<std::size_t>(s.number)];
        rest.erase(rest.begin() + s.number);
        return make(rest, [&](Position at) {
          at.insert(at.begin() + s.number, 0);
          return fold(s.mode, line(tile(s.a), at, s.number, length));
        });
      }
    }
  }

  static Tile scan(Tile tile, int axis, int how) {
    const auto step =
        static_cast<std::size_t>(size_of({tile.shape.begin() + axis + 1, tile.shape.end()}));
    std::size_t k = 0;
    for_each(tile.shape, [&](const Position& at) {
      if (at[static_cast<std::size_t>(axis)] > 0)
        tile.values[k] = fold(how, {tile.values[k - step], tile.values[k]});
      ++k;
    });
    return tile;
  }

  static Tile binary(const Tile& a, const Tile& b, int how) {
    Shape shape(std::max(a.shape.size(), b.shape.size()), 1);
    for (const Shape& own : {a.shape, b.shape})
      std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(),
                     [](int x, int y) { return std::max(x, y); });
    return make(shape, [&](const Position& at) {
      const double x = a(at), y = b(at);
      return how == add        ? x + y
             : how == multiply ? x * y
             : how == greater  ? std::max(x, y)
             : x > 0 && y != 1 ? y
                               : -x;
    });
  }

  void multiply_tiles(Buffer& c, const Tile a, const Tile b) {
    const auto depth = static_cast<std::size_t>(a.shape[1]),
               columns = static_cast<std::size_t>(b.shape[1]);
    for (std::size_t at = 0; at < c.size(); ++at) {
      for (std::size_t k = 0; k < depth; ++k)
        c[at] += a.values[at / columns * depth + k] * b.values[k * columns + at % columns];
    }
  }

  void act(const Statement& s, int trip) {
    switch (s.kind) {
      case Kind::assign: return void(tile(s.a) = tile(s.b));
      case Kind::mma: return multiply_tiles(tile(s.c).values, tile(s.a), tile(s.b));
      case Kind::total: return void(scalar(s.b) = wrapped(fold(s.mode, tile(s.a).values)));
      case Kind::read: return void(scalar(s.b) = wrapped(*element(s.place, {0})));
      case Kind::write: return void(*element(s.place, {0}) = scalar(s.b));
      case Kind::ticket: return void(scalar(s.b) = wrapped((*element(s.place, {0}))++));
      default: break;
    }
    int index = s.number;
    for_each(tile(s.a).shape, [&](const Position& at) {
      double* const to =
          s.kind == Kind::scatter ? element(s.place, {index--}) : from_corner(s.place, at, trip);
      if (to != nullptr) *to = tile(s.a)(at) + (s.kind == Kind::atomic_add ? *to : 0);
    });
  }

  std::optional<Jump> run(const std::vector<Statement>& region, int trip) {
    const std::size_t known = tiles_.size();
    std::optional<Jump> jump;
    for (auto s = region.begin(); s != region.end() && !jump; ++s) {
      const auto holds = [&] {
        return (s->b < 0 ? block_ + trip : static_cast<int>(scalar(s->b))) % 2 != 0;
      };
      if (s->kind < Kind::assign) tiles_.push_back(compute(*s, trip));
      if (s->kind >= Kind::assign && s->kind < Kind::loop) act(*s, trip);
      if (s->kind == Kind::branch) jump = run(holds() ? s->body : s->otherwise, trip);
      if (s->kind == Kind::jump && holds()) jump = static_cast<Jump>(s->mode);
      for (int k = 0; s->kind == Kind::loop && k < s->number + s->mode * block_; ++k) {
        const std::optional<Jump> inner = run(s->body, k);
        if (inner == leave_kernel) jump = inner;
        if (inner && inner != next_trip) break;
      }
    }
    tiles_.resize(known);
    return jump;
  }

  const Program& program_;
  Memory& memory_;
  int block_ = 0;
  std::array<double, scalar_count> scalars_{};
  std::vector<Tile> tiles_;
};

}  // namespace random_tiles
