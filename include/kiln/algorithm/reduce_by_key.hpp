// `reduce_by_key`: a scan that starts again at each new key, and keeps the last total of each run.
#pragma once

#include <kiln/algorithm/indexing.hpp>
#include <kiln/algorithm/scan.hpp>

namespace kiln {
namespace detail {

/// What `reduce_by_key` reads and writes besides its values.
struct AnyRuns {
  AnyView keys, keys_out, count;
  Conversion to_key;
};

/// The elements of the input are `RunTotal`s.
KILN_API void reduce_runs(AnyView values_out, AnyRuns runs, const Input& input,
                          std::span<const Index> extents, const AnyScan& scan,
                          SourceLocation where);

/// The scan's state for some neighbouring elements. The value is the total of their last run. The
/// tag is twice the number of runs that end among them, plus 1 if the last element ends a run.
template <class T, class Tag>
using RunTotal = Tagged<T, Tag>;

inline constexpr int ends_run_tag = 3;

namespace elementwise {

template <class T, class Tag>
struct MarkRunEnd {
  template <class Key, class Stored>
  Var<RunTotal<T, Tag>> operator()(const auto& value, const Var<Key>& key, const Var<Stored*>& keys,
                                   const Var<Index>& stride, const Var<Index>& place,
                                   const Var<Index>& last) const {
    static_assert(
        requires { key == key; },
        "kiln: reduce_by_key compares keys with ==. Give their type that operator, or pass one of "
        "their fields");
    const Var<Key> next = keys[kiln::min(place + 1, last) * stride];
    const Var<bool> is_equal = key == next;
    return {kiln::cast<T>(value),
            kiln::select(is_equal && place != last, Tag{0}, Tag{ends_run_tag})};
  }
};

}  // namespace elementwise

template <class T, class Tag, class Op>
struct CombineRuns {
  using Total = Var<RunTotal<T, Tag>>;

  Total operator()(const Total& a, const Total& b) const {
    Total both = b;
    both.tag += a.tag & ~Tag{1};
    if_((a.tag & 1) == 0 && (b.tag == 0 || b.tag == ends_run_tag),
        [&] { both.value = combine(a.value, b.value); });
    return both;
  }

  [[no_unique_address]] reducers::Combine<T, Op> combine;
};

/// `Tag` holds twice the number of keys.
template <class Tag, class KeyOut, class Out, class Key, class Values, class Op>
Array<Index, 0> reduce_runs_of(const View<KeyOut>& keys_out, const View<Out>& values_out,
                               const View<Key>& keys, const Values& values, const Op& op,
                               SourceLocation where) {
  using T = typename decltype(scan_type<Out, element_t<Values>, Op>())::type;
  using PlainKey = std::remove_const_t<Key>;
  const auto marked = combine(elementwise::MarkRunEnd<T, Tag>{}, values, keys,
                              combine(elementwise::AddressOf<View<Key>>{keys}), keys.stride(0),
                              kiln::arange(keys.size()), keys.size() - 1);
  const Indices<1> extents = extents_of(where, marked);
  if (extents[0] != keys.size()) {
    fail<ShapeError>(where, {"reduce_by_key cannot take ", counted(extents[0], "value"), " with ",
                             counted(keys.size(), "key"), ". Give one value for each key"});
  }
  const CombineRuns<T, Tag, Op> combine_runs{{op}};
  Array<Index, 0> count({}, where);
  reduce_runs(
      {values_out, &type_of<Out>()},
      {{keys, &type_of<PlainKey>()},
       {keys_out, &type_of<KeyOut>()},
       {view_of(count), &type_of<Index>()},
       trace_conversion<KeyOut, PlainKey>},
      ErasedInput<Plain<decltype(marked)>, RunTotal<T, Tag>, Op, KeyOut, Out>(marked, where),
      extents, {erase_operation<RunTotal<T, Tag>>(combine_runs), trace_conversion<Out, T>}, where);
  return count;
}

}  // namespace detail

/// Combines the values of each run of equal keys, in order. Writes the keys and the totals of the
/// runs to the starts of the outputs, and gives their number without waiting.
template <detail::DeviceArray KeysOut, detail::DeviceArray ValuesOut, detail::Elementwise Keys,
          detail::ElementwiseOrScalar Values, class Op = std::plus<>>
Array<Index, 0> reduce_by_key(KeysOut&& keys_out, ValuesOut&& values_out, const Keys& keys,
                              const Values& values, Op op = {}, KILN_WHERE) {
  using namespace detail;
  static_assert(rank_of<KeysOut> == 1 && rank_of<ValuesOut> == 1 && rank_of<Keys> == 1 &&
                    rank_of<Values> <= 1,
                "kiln: reduce_by_key takes arrays of rank 1. Reshape them");
  const auto run = [&](const auto& array) {
    const auto keys_to = writable_view(keys_out, where);
    const auto values_to = writable_view(values_out, where);
    const auto with_wide_tags = [&] {
      return reduce_runs_of<Index>(keys_to, values_to, view_of(array), values, op, where);
    };
    if (array.size() >= INT32_MAX / 2) return with_wide_tags();
    auto count = reduce_runs_of<int>(keys_to, values_to, view_of(array), values, op, where);
    rehearse_also([&] { with_wide_tags(); });
    return count;
  };
  if constexpr (Composite<Keys>) {
    return run(kiln::eval(keys, where));
  } else {
    return run(keys);
  }
}

}  // namespace kiln
