// `autotuned`: a function that tunes itself for each shape of its arguments.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include <kiln/bench/tune.hpp>

namespace kiln::bench {

namespace detail {

/// Adds the array's extents and strides, and whether it is aligned for vector accesses.
KILN_API void append_shape(const ViewRef& array, std::string& shape);

/// Only an argument's arrays count, or a number that changes would tune at each call.
void describe_shape(auto& argument, std::string& shape) {
  for_each_part(argument, [&]<class X>(X& part) {
    static_assert(!std::is_pointer_v<X> || std::is_const_v<std::remove_pointer_t<X>>,
                  "kiln: autotuned cannot put back what is written through a pointer. Pass a View");
    if constexpr (DeviceArray<X&>) append_shape(erased(view_of(part)), shape);
  });
  shape += ';';
}

void add_writable(auto& argument, Outputs& arrays) {
  for_each_part(argument, [&]<class X>(X& part) {
    if constexpr (DeviceArray<X&>) {
      if constexpr (!std::is_const_v<typename ViewOf<X&>::element_type>)
        arrays.emplace_back(view_of(part));
    }
  });
}

/// Its address tells lists of types apart.
template <class... Ts>
inline constexpr char type_tag = 0;

/// The `Ranking` for each shape and device. Any thread may use it.
class RankingCache;
KILN_API std::shared_ptr<RankingCache> make_ranking_cache();

/// The valid candidates by their indices in the space, the fastest first.
using Ranking = std::vector<std::size_t>;
KILN_API Ranking rank_trials(const std::vector<Trial>& trials, const Outputs& writable,
                             const Options& options, SourceLocation where);

/// Runs the fastest candidate for arguments of these `types` (a `type_tag`) and this `shape`.
/// `make` gives the candidate at an index into the space, and `rank` tunes if the shape is new.
KILN_API void run_winner(RankingCache& cache, const void* types, std::string shape,
                         Callback<Work(std::size_t)> make, Callback<Ranking()> rank,
                         const StreamRef& stream);

/// What `autotuned` returns. Copies share their tuning results.
template <class Make, class... Axes>
class Autotuned {
 public:
  Autotuned(Space<Axes...> space, Make make, Options options, SourceLocation where)
      : space_(std::move(space)),
        make_(std::move(make)),
        options_(std::move(options)),
        where_(where) {}

  template <class... Args>
  void operator()(Args&&... args) const {
    std::string shape;
    (describe_shape(args, shape), ...);
    const auto make_one = [&](const auto&... values) -> Work {
      if constexpr (std::is_invocable_r_v<Work, const Make&, decltype(values)..., Args&...>) {
        return make_(values..., args...);
      } else {
        static_assert(always_false<Make, decltype(values)...>,
                      "kiln: the function of autotuned takes one value for each axis and then the "
                      "call's arguments, with arrays as views or by reference. It returns "
                      "bench::bind(kernel, launch, arguments...)");
        return skip("");
      }
    };
    const auto make_at = [&](std::size_t place) {
      std::optional<Work> work;
      space_.visit_one(place, points_, [&](const auto&... values) { work = make_one(values...); });
      return std::move(*work);
    };
    const auto rank = [&] {
      Outputs writable;
      (add_writable(args, writable), ...);
      return rank_trials(make_trials(space_, make_one, where_), writable, options_, where_);
    };
    run_winner(*cache_, &type_tag<decltype(bound_argument(args))...>, std::move(shape), make_at,
               rank, options_.stream);
  }

 private:
  Space<Axes...> space_;
  Make make_;
  Options options_;
  SourceLocation where_;
  std::size_t points_ = space_.checked_size(where_);
  std::shared_ptr<RankingCache> cache_ = make_ranking_cache();
};

}  // namespace detail

/// A callable. `make` takes a value from each axis and then the call's arguments, and returns what
/// `bind` does. The first call with each shape tunes, and each call runs the winner once.
template <class... Axes, class Make>
detail::Autotuned<Make, Axes...> autotuned(
    detail::Space<Axes...> space, Make make, Options options = {},
    detail::SourceLocation where = detail::SourceLocation::current()) {
  return {std::move(space), std::move(make), std::move(options), where};
}

}  // namespace kiln::bench
