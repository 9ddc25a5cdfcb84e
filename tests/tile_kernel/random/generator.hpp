// Makes a program from a seed.
#pragma once

#include <algorithm>

#include "codegen/random/dice.hpp"
#include "tile_kernel/random/program.hpp"

namespace random_tiles {

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : dice_(seed), is_tidy_(dice_.one_in(2)) {}

  Program run() && {
    program_.blocks = dice_.between(1, 3);
    program_.warps = dice_.one_in(2) ? 0 : dice_.among({1, 2, 3, 4, 4, 8, 8, 12, 16});
    program_.stages = dice_.one_in(2) ? 0 : dice_.between(1, 3);
    program_.checks = dice_.one_in(8);
    program_.shared_type = dice_.below(6 * array_types);
    for (std::size_t type = 0; type < array_types; ++type) {
      program_.outputs[type] = layout();
      program_.inputs[type] =
          std::cmp_equal(type, program_.shared_type) ? program_.outputs[type] : layout();
    }
    multiplies_ = dice_.one_in(4);
    program_.body = region([&] {
      load(shape(dice_.between(1, 3)));
      if (multiplies_) products();
      statements(dice_.between(1, multiplies_ ? 3 : 7));
    });
    return std::move(program_);
  }

 private:
  struct Known {
    Shape shape;
    int bound;  ///< On the size of its elements, now and after any assignment.
    Type type = f32;
  };

  static constexpr int exact = 1 << 22, after_atomics = 1 << 20;

  /// A kernel with many more than its threads can hold would take long to compile.
  int most_elements() const { return has_few_warps() ? 1000 * program_.warps : 6000; }
  bool has_few_warps() const { return program_.warps > 0 && program_.warps <= 4; }

  Layout layout() {
    const bool is_aligned = is_tidy_ || dice_.one_in(2), is_long = !is_tidy_ && dice_.one_in(4);
    const auto extent = [&](int most) {
      return dice_.one_in(2) ? 16 * dice_.between(1, most / 16) : dice_.between(1, most);
    };
    Layout made{{program_.blocks, dice_.between(1, 3), extent(is_long ? 16 : 200),
                 extent(is_long ? 1200 : 200)},
                {},
                0,
                0};
    std::array<std::size_t, 4> order{3, 2, 1, 0};
    if (dice_.one_in(4)) std::swap(order[0], order[is_tidy_ ? 1 : dice_.among({1U, 2U})]);
    const int unit = is_aligned ? 16 : dice_.among({1, 1, 2, 4});
    int stride = !is_aligned && dice_.one_in(6) ? 2 : 1;
    made.offset = unit * dice_.below(3);
    for (const std::size_t axis : order) {
      const bool is_reversed = !is_tidy_ && dice_.one_in(12);
      made.strides[axis] = is_reversed ? -stride : stride;
      if (is_reversed) made.offset += (made.extents[axis] - 1) * stride;
      stride = (stride * made.extents[axis] + unit - 1) / unit * unit + unit * dice_.below(2);
    }
    made.buffer_size = stride + 2 * unit;
    return made;
  }

  Shape shape(int rank) {
    Shape made;
    do {
      made.clear();
      for (int axis = 0; axis < rank; ++axis)
        made.push_back(dice_.one_in(3) ? dice_.between(1, rank == 1 ? 1500 : 70)
                                       : 1 << dice_.below(rank == 1 ? 13 : 8));
    } while (size_of(made) > most_elements());
    return made;
  }

  Place place(int rank, bool is_output, Type type) {
    const Layout& array = (is_output ? program_.outputs : program_.inputs)[type];
    Place made{type, is_output, dice_.below(array.extents[1]), dice_.below(array.extents[2]),
               rank > 1 && dice_.one_in(4)};
    for (int axis = 0; axis < rank; ++axis) {
      const bool is_planes = rank == 3 && axis == (made.is_transposed ? 2 : 0);
      const int unit = is_planes || (!is_tidy_ && dice_.one_in(4)) ? 1 : 16;
      const auto part = [&](int odds) {
        return dice_.one_in(odds) ? unit * dice_.among({-1, 1, 1, 2, 3}) : 0;
      };
      made.corner.push_back({part(3), part(4), part(3)});
    }
    return made;
  }

  Type array_type() { return static_cast<Type>(dice_.below(array_types)); }
  const Known& tile(int id) const { return tiles_[static_cast<std::size_t>(id)]; }
  int rank(int id) const { return static_cast<int>(tile(id).shape.size()); }
  int newest() const { return static_cast<int>(tiles_.size()) - 1; }
  int any_tile() { return dice_.one_in(2) ? newest() : dice_.below(newest() + 1); }

  void emit(Statement statement) { region_->push_back(std::move(statement)); }
  int define(Statement statement, Known result) {
    emit(std::move(statement));
    tiles_.push_back(std::move(result));
    return newest();
  }

  /// It ends by storing its last tile, or the compiler would drop most of it.
  std::vector<Statement> region(const std::function<void()>& fill) {
    std::vector<Statement> made;
    auto* const outer = std::exchange(region_, &made);
    const std::size_t known = tiles_.size();
    fill();
    if (tiles_.size() > known && (known == 0 || dice_.one_in(3))) store(newest());
    tiles_.resize(known);
    region_ = outer;
    return made;
  }

  int within(int id, int bound) {
    return tile(id).bound <= bound ? id : define({Kind::wrap, id}, {tile(id).shape, small});
  }

  int load(const Shape& extents, Place from, int padding) {
    const bool keeps_type = extents.size() == 2;
    const bool has_atomics = from.type == f64 && (from.is_output || program_.shared_type == f64);
    return define({.kind = Kind::load,
                   .mode = keeps_type,
                   .number = padding,
                   .shape = extents,
                   .place = from},
                  {extents, has_atomics ? after_atomics : small, keeps_type ? from.type : f32});
  }
  int load(const Shape& extents) {
    const bool is_output = dice_.one_in(3);
    const Place from = place(static_cast<int>(extents.size()), is_output, array_type());
    return load(extents, from, dice_.among({0, 0, -3}));
  }

  void store(int id) {
    const bool adds = dice_.one_in(6);
    const int value = within(id, small);
    const Type type = adds ? f64 : array_type();
    emit({.kind = adds ? Kind::atomic_add : Kind::store,
          .a = value,
          .place = place(rank(id), true, type)});
  }

  int reshape(int id, const Shape& extents) {
    return define({.kind = Kind::reshape, .a = id, .shape = extents}, {extents, tile(id).bound});
  }
  int transpose(int id) {
    return define(
        {Kind::transpose, id},
        {{tile(id).shape.rbegin(), tile(id).shape.rend()}, tile(id).bound, tile(id).type});
  }

  /// With as many elements, dealt out anew.
  Shape other_shape(int id) {
    Shape made(static_cast<std::size_t>(dice_.between(1, 3)), 1);
    for (int left = size_of(tile(id).shape), factor = 2; left > 1;) {
      if (left % factor != 0) {
        ++factor;
        continue;
      }
      made[static_cast<std::size_t>(dice_.below(std::ssize(made)))] *= factor;
      left /= factor;
    }
    return made;
  }

  /// An old tile of this shape, or a new one.
  int tile_of(const Shape& extents) {
    const int old = dice_.below(newest() + 1);
    if (tile(old).shape == extents) return old;
    if (Shape(tile(old).shape.rbegin(), tile(old).shape.rend()) == extents) return transpose(old);
    if (size_of(tile(old).shape) == size_of(extents)) return reshape(old, extents);
    if (!dice_.one_in(4)) return load(extents);
    return reshape(define({.kind = Kind::iota, .shape = {size_of(extents)}},
                          {{size_of(extents)}, size_of(extents) + small}),
                   extents);
  }

  int reduce(int id, int axis, int fold) {
    const int value = within(id, 64);
    Shape rest = tile(id).shape;
    rest.erase(rest.begin() + axis);
    return define({.kind = Kind::reduce, .a = value, .mode = fold, .number = axis},
                  {rest, 64 * size_of(tile(id).shape)});
  }

  int binary(int left, int right) {
    const int a = within(left, 2000), b = within(right, 2000), mode = dice_.between(add, choose);
    Shape longer = tile(a).shape, shorter = tile(b).shape;
    if (longer.size() < shorter.size()) longer.swap(shorter);
    std::transform(shorter.rbegin(), shorter.rend(), longer.rbegin(), longer.rbegin(),
                   [](int x, int y) { return std::max(x, y); });
    const int bound =
        mode == multiply ? tile(a).bound * tile(b).bound : tile(a).bound + tile(b).bound;
    return define({.kind = Kind::binary, .a = a, .b = b, .mode = mode}, {longer, bound});
  }

  /// With its own reduction, or with a tile that broadcasts to it.
  int combine(int id) {
    Shape extents = tile(id).shape;
    if (rank(id) > 1 && dice_.one_in(2)) {
      const int axis = dice_.below(rank(id));
      extents[static_cast<std::size_t>(axis)] = 1;
      return binary(id, reshape(reduce(id, axis, dice_.between(sum, where_least)), extents));
    }
    for (int& extent : extents) extent = dice_.one_in(4) ? 1 : extent;
    extents.erase(extents.begin(), extents.begin() + (dice_.one_in(3) ? dice_.below(rank(id)) : 0));
    const int other = tile_of(extents);
    return dice_.one_in(2) ? binary(id, other) : binary(other, id);
  }

  void assign(int target, int value) { emit({Kind::assign, target, within(value, small)}); }

  void control(Kind kind, const std::function<void()>& body) {
    Statement made{.kind = kind,
                   .b = dice_.below(scalar_count + 1) - 1,
                   .mode = dice_.below(2),
                   .number = dice_.among({0, 1, 2, 3, 3, 5})};
    ++depth_, loops_ += kind == Kind::loop;
    made.body = region(body);
    if (kind == Kind::branch && dice_.one_in(2)) made.otherwise = region([&] { statements(1); });
    --depth_, loops_ -= kind == Kind::loop;
    emit(std::move(made));
  }

  void statements(int count) {
    while (count-- > 0) statement(any_tile());
  }

  void statement(int id) {
    const Known old = tile(id);
    const int scalar = dice_.below(scalar_count), axis = dice_.below(rank(id));
    switch (dice_.below(20)) {
      case 0: return void(load(shape(dice_.between(1, 3))));
      case 1: return void(transpose(id));
      case 2: return void(reshape(id, other_shape(id)));
      case 3:
        return void(rank(id) > 1 ? reduce(id, axis, dice_.between(sum, where_least)) : combine(id));
      case 4:
        return void(define({.kind = Kind::scan,
                            .a = within(id, 64),
                            .mode = dice_.between(sum, last),
                            .number = axis},
                           {old.shape, 64 * size_of(old.shape)}));
      case 5:
        return void(
            define({Kind::with_scalar, within(id, 2000), scalar}, {old.shape, 2000 + small}));
      case 6: return void(define({Kind::copy, id}, old));
      case 7: return assign(id, dice_.one_in(2) ? combine(id) : tile_of(old.shape));
      case 8:
      case 9: return store(id);
      case 10:
      case 11:
        return emit({.kind = Kind::total,
                     .a = within(id, 64),
                     .b = scalar,
                     .mode = dice_.between(sum, where_least)});
      case 12: return scalar_access(scalar);
      case 13: return indexed(id);
      case 14:
      case 15:
        return depth_ < 2 ? control(
                                dice_.among({Kind::loop, Kind::loop, Kind::branch}),
                                [&] { statements(dice_.between(1, 3)); })
                          : store(id);
      case 16:
        return emit({.kind = Kind::jump,
                     .b = dice_.below(scalar_count + 1) - 1,
                     .mode = loops_ > 0 ? dice_.between(leave_loop, leave_kernel) : leave_kernel});
      default: combine(id);
    }
  }

  void scalar_access(int scalar) {
    const Kind kind = dice_.among({Kind::read, Kind::write, Kind::write, Kind::ticket});
    const Type type = kind == Kind::ticket ? f64 : array_type();
    emit({.kind = kind, .b = scalar, .place = place(1, true, type)});
  }

  void indexed(int id) {
    const Kind kind = dice_.among({Kind::gather, Kind::scatter, Kind::tally});
    const Type type = kind == Kind::tally ? f64 : array_type();
    const int value = within(id, small);
    const Statement made{
        .kind = kind, .a = value, .number = dice_.below(200), .place = place(1, true, type)};
    kind == Kind::scatter ? emit(made) : void(define(made, {tile(id).shape, after_atomics}));
  }

  /// Mostly a load as it is or transposed, and else any tile.
  int factor(int rows, int columns, Type type) {
    if (dice_.one_in(6)) return within(tile_of({rows, columns}), small);
    const bool is_turned = dice_.one_in(3), is_output = dice_.one_in(12);
    const Place from = place(2, is_output, dice_.one_in(8) ? array_type() : type);
    const int loaded = within(load(is_turned ? Shape{columns, rows} : Shape{rows, columns}, from,
                                   dice_.one_in(12) ? 2 : 0),
                              small);
    return is_turned ? transpose(loaded) : loaded;
  }

  int sums_for(int rows, int columns, Type factors) {
    const Type type = factors == i8 ? i32 : factors == f64 ? f64 : f32;
    const Shape extents{rows, columns};
    return define(
        {.kind = Kind::full, .mode = type, .number = dice_.among({0, 0, 1}), .shape = extents},
        {extents, exact, type});
  }

  /// A matmul's loop, or attention's, with other statements between.
  void products() {
    const Type type = dice_.among({bf16, bf16, bf16, f16, f16, i8, f32, f64});
    const int most =
        (type == f32 || type == f64 ? 64 : 128) / (has_few_warps() && program_.warps < 4 ? 2 : 1);
    const auto extent = [&] {
      return dice_.one_in(5) ? dice_.between(1, most)
                             : std::min(dice_.among({16, 32, 48, 64, 64, 128}), most);
    };
    const int rows = most > 64 && dice_.one_in(2) ? dice_.among({64, 128, 192}) : extent();
    const int columns =
                  std::min(extent(), (has_few_warps() ? 16 * program_.warps : 64) * 192 / rows),
              depth = extent(), inner = std::min(extent(), 64);
    const int sums = sums_for(rows, columns, type);
    const auto maybe_more = [&] { statements(dice_.one_in(5) ? 1 : 0); };
    const auto multiply = [&](int c, int a, int b) { emit({Kind::mma, a, b, c, type}); };
    const int fixed = dice_.one_in(2) ? factor(rows, depth, type) : -1;
    const bool is_chained = dice_.one_in(2);
    const auto trip = [&] {
      maybe_more();
      const int first = is_chained ? sums_for(rows, inner, type) : sums;
      const int a = fixed >= 0 ? fixed : factor(rows, depth, type);
      multiply(first, a, factor(depth, is_chained ? inner : columns, type));
      maybe_more();
      if (!is_chained) return;
      if (dice_.one_in(3)) control(Kind::branch, [&] { assign(first, combine(first)); });
      const int weights = within(dice_.one_in(2) ? combine(first) : first, small);
      if (dice_.one_in(2)) assign(sums, combine(sums));
      multiply(sums, weights, factor(inner, columns, type));
      maybe_more();
    };
    const auto loop = [&] { dice_.one_in(6) ? trip() : control(Kind::loop, trip); };
    dice_.one_in(4) ? control(dice_.among({Kind::loop, Kind::branch}), loop) : loop();
    store(sums);
  }

  random_programs::Dice dice_;
  bool is_tidy_;  ///< All is aligned, so that the fastest code gets its share of programs.
  bool multiplies_ = false;
  Program program_{};
  std::vector<Known> tiles_;
  std::vector<Statement>* region_ = nullptr;
  int depth_ = 0, loops_ = 0;
};

}  // namespace random_tiles
