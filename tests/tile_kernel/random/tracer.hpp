// Says a program in kiln's language.
#pragma once

#include <deque>
#include <tuple>
#include <variant>

#include <kiln/tile_kernel.hpp>

#include "tile_kernel/random/program.hpp"

namespace random_tiles {

using kiln::Span, kiln::Tile, kiln::Var;

template <template <class> class Each>
using ForEachType = std::tuple<Each<float>, Each<double>, Each<kiln::BFloat16>, Each<kiln::Half>,
                               Each<std::int8_t>>;

template <class T>
using Input = Span<const T, 4>;
template <class T>
using Output = Span<T, 4>;

/// Calls `use` with the item whose number is `which`.
template <class Tuple>
void with_item(Tuple&& items, int which, const auto& use) {
  std::apply([&](auto&... item) { ((which-- == 0 ? use(item) : void()), ...); }, items);
}

class Tracer {
 public:
  Tracer(const ForEachType<Input>& inputs, const ForEachType<Output>& outputs)
      : inputs_(inputs), outputs_(outputs) {}

  void run(const std::vector<Statement>& region, const Var<int>& trip) {
    const std::size_t known = tiles_.size();
    for (const Statement& s : region) s.kind < Kind::loop ? trace(s, trip) : control(s, trip);
    while (tiles_.size() > known) tiles_.pop_back();
  }

 private:
  template <class T>
  using Matrix = Tile<T, 2>;
  using Floats = std::variant<Tile<float, 1>, Matrix<float>, Tile<float, 3>>;
  using AnyTile =
      std::variant<Tile<float, 1>, Matrix<float>, Tile<float, 3>, Matrix<double>,
                   Matrix<kiln::BFloat16>, Matrix<kiln::Half>, Matrix<std::int8_t>, Matrix<int>>;

  static auto wrapped(const auto& x) {
    return x - (2 * small + 1) * floor((x + small) / (2 * small + 1));
  }

  AnyTile& tile(int id) { return tiles_[static_cast<std::size_t>(id)]; }
  Var<float>& scalar(int id) { return scalars_[static_cast<std::size_t>(id)]; }
  void push(const auto& result) { tiles_.emplace_back(result); }
  void push_floats(const auto& result) { push(cast<float>(result)); }

  Floats floats(int id) {
    return std::visit([](const auto& any) { return Floats(cast<float>(any)); }, tile(id));
  }

  template <class T>
  Matrix<T> matrix(int id) {
    return std::holds_alternative<Matrix<T>>(tile(id))
               ? std::get<Matrix<T>>(tile(id))
               : cast<T>(std::get<Matrix<float>>(floats(id)));
  }

  /// Calls `use` with the span of a place and its corner.
  template <int N>
  static void at_place(const auto& array, const Place& place, const Var<int>& trip,
                       const auto& use) {
    const auto index = [&](std::size_t k) -> Var<int> {
      const Affine& at = place.corner[k];
      return at.constant + at.per_block * kiln::block_idx().x + at.per_trip * trip;
    };
    const auto turned = [&](const auto& span) {
      return place.is_transposed ? span.transpose() : span;
    };
    const auto own = array[kiln::block_idx().x];
    if constexpr (N == 1) use(own[place.plane][place.row], index(0));
    if constexpr (N == 2) use(turned(own[place.plane]), index(0), index(1));
    if constexpr (N == 3) use(turned(own), index(0), index(1), index(2));
  }

  template <int N>
  void load(const Statement& s, const Var<int>& trip) {
    const auto from = [&](const auto& array) {
      at_place<N>(array, s.place, trip, [&](const auto& span, const auto&... corner) {
        const auto loaded = [&]<std::size_t... K>(std::index_sequence<K...>) {
          return load_tile(span, {corner...}, {s.shape[K]...}, s.number);
        }(std::make_index_sequence<N>{});
        if constexpr (N == 2) push(loaded);
        if constexpr (N != 2) push_floats(loaded);
      });
    };
    s.place.is_output ? with_item(outputs_, s.place.type, from)
                      : with_item(inputs_, s.place.type, from);
  }

  template <int Axis, int N>
  static void with_fold(int how, const Tile<float, N>& t, const auto& use) {
    if (how == sum) use(kiln::sum<Axis>(t));
    if (how == largest) use(kiln::max<Axis>(t));
    if (how == where_least) use(kiln::argmin<Axis>(t));
    if (how == first) use(kiln::reduce<Axis>(t, 0.0f, keep_first));
    if (how == last) use(kiln::reduce<Axis>(t, keep_last));
  }

  static constexpr auto keep_first = [](Var<float> a, Var<float> b) {
    return select(a != 0, a, b);
  };
  static constexpr auto keep_last = [](Var<float> a, Var<float> b) { return select(b != 0, b, a); };

  template <int N>
  void along_axis(const Statement& s, const Tile<float, N>& t) {
    using Axes = std::tuple<std::integral_constant<int, 0>, std::integral_constant<int, 1 % N>,
                            std::integral_constant<int, 2 % N>>;
    with_item(Axes{}, s.number, [&]<int Axis>(std::integral_constant<int, Axis>) {
      if (s.kind == Kind::scan)
        return push(s.mode == sum ? kiln::inclusive_scan<Axis>(t)
                                  : kiln::inclusive_scan<Axis>(t, keep_last));
      if constexpr (N > 1)
        with_fold<Axis>(s.mode, t, [&](const auto& result) { push_floats(result); });
    });
  }

  template <int N>
  void on_tile(const Statement& s, const Tile<float, N>& t, const Var<int>& trip) {
    const Shape& to = s.shape;
    switch (s.kind) {
      case Kind::wrap: return push(wrapped(t));
      case Kind::with_scalar: return push(t - scalar(s.b));
      case Kind::reshape:
        return to.size() == 1   ? push(t.reshape(-1))
               : to.size() == 2 ? push(t.reshape(to[0], to[1]))
                                : push(t.reshape(to[0], -1, to[2]));
      case Kind::reduce:
      case Kind::scan: return along_axis(s, t);
      case Kind::total:
        return with_fold<kiln::detail::no_axis_given>(
            s.mode, t, [&](const auto& result) { scalar(s.b) = wrapped(cast<float>(result)); });
      case Kind::binary:
        return std::visit(
            [&](const auto& u) {
              push(s.mode == add        ? t + u
                   : s.mode == multiply ? t * u
                   : s.mode == greater  ? max(t, u)
                                        : select(t > 0 && u != 1, u, -t));
            },
            floats(s.b));
      case Kind::tally:
        return push(kiln::map(
            [&](Var<float> x) {
              return atomic_add(row(std::get<f64>(outputs_), s.place)[0], 1), x + 1;
            },
            t));
      case Kind::atomic_add:
        return at_place<N>(std::get<f64>(outputs_), s.place, trip,
                           [&](const auto& span, const auto&... corner) {
                             atomic_add_tile(span, {corner...}, t);
                           });
      default: break;
    }
    with_item(outputs_, s.place.type, [&](const auto& array) {
      if (s.kind == Kind::gather)
        return push_floats(gather_tile(row(array, s.place), cast<int>(t) * 9, 5));
      if (s.kind == Kind::scatter)
        return scatter_tile(row(array, s.place), s.number - kiln::iota_tile(t.size()),
                            t.reshape(-1));
      at_place<N>(array, s.place, trip, [&](const auto& span, const auto&... corner) {
        store_tile(span, {corner...}, t);
      });
    });
  }

  template <class T>
  static Span<T> row(const Span<T, 4>& array, const Place& place) {
    return array[kiln::block_idx().x][place.plane][place.row];
  }

  template <class Sum, class Factor>
  void multiply_as(const Statement& s) {
    mma(std::get<Matrix<Sum>>(tile(s.c)), matrix<Factor>(s.a), matrix<Factor>(s.b));
  }

  void trace(const Statement& s, const Var<int>& trip) {
    const auto full = [&](auto value) { push(kiln::full_tile(value, s.shape[0], s.shape[1])); };
    switch (s.kind) {
      case Kind::load:
        return s.shape.size() == 1   ? load<1>(s, trip)
               : s.shape.size() == 2 ? load<2>(s, trip)
                                     : load<3>(s, trip);
      case Kind::full:
        return s.mode == i32   ? full(s.number)
               : s.mode == f64 ? full(double(s.number))
                               : full(float(s.number));
      case Kind::iota: return push_floats(kiln::iota_tile(s.shape[0]));
      case Kind::copy: return push(tile(s.a));
      case Kind::transpose:
        return std::visit([&](const auto& t) { push(t.transpose()); }, tile(s.a));
      case Kind::assign:
        return std::visit(
            [&]<class T, int N>(Tile<T, N>& target) {
              target = cast<T>(std::get<Tile<float, N>>(floats(s.b)));
            },
            tile(s.a));
      case Kind::mma:
        if (s.mode == bf16) return multiply_as<float, kiln::BFloat16>(s);
        if (s.mode == f16) return multiply_as<float, kiln::Half>(s);
        if (s.mode == i8) return multiply_as<int, std::int8_t>(s);
        return s.mode == f32 ? multiply_as<float, float>(s) : multiply_as<double, double>(s);
      case Kind::ticket:
        return void(scalar(s.b) = wrapped(
                        cast<float>(atomic_add(row(std::get<f64>(outputs_), s.place)[0], 1))));
      case Kind::read:
      case Kind::write:
        return with_item(outputs_, s.place.type, [&]<class T>(const Output<T>& array) {
          auto& element = row(array, s.place)[0];
          s.kind == Kind::read ? void(scalar(s.b) = wrapped(cast<float>(element)))
                               : void(element = cast<T>(scalar(s.b)));
        });
      default: std::visit([&](const auto& t) { on_tile(s, t, trip); }, floats(s.a));
    }
  }

  void control(const Statement& s, const Var<int>& trip) {
    if (s.kind == Kind::loop) {
      for (const auto k : kiln::range(s.number + s.mode * kiln::block_idx().x)) run(s.body, k);
      return;
    }
    const Var<bool> holds =
        (s.b < 0 ? Var<int>(kiln::block_idx().x + trip) : Var<int>(cast<int>(scalar(s.b)))) % 2 !=
        0;
    if (s.kind == Kind::branch)
      return void(if_(holds, [&] { run(s.body, trip); }).else_([&] { run(s.otherwise, trip); }));
    s.mode == leave_loop  ? break_if(holds)
    : s.mode == next_trip ? continue_if(holds)
                          : return_if(holds);
  }

  const ForEachType<Input>& inputs_;
  const ForEachType<Output>& outputs_;
  std::array<Var<float>, scalar_count> scalars_{1, 2};
  std::deque<AnyTile> tiles_;
};

}  // namespace random_tiles
