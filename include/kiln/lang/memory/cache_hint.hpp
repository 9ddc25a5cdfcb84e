// Loads and stores that tell the GPU's caches what to keep, and volatile ones.
#pragma once

#include <utility>

#include <kiln/lang/threads/atomic.hpp>

namespace kiln {

#define KILN_DEFINE_LOAD(name)                                                                    \
  template <detail::Place Source>                                                                 \
  auto name(Source&& source, KILN_WHERE) {                                                        \
    return detail::perform<element_t<Source>>(detail::Op::name,                                   \
                                              {detail::address_in_memory(source, where)}, where); \
  }
#define KILN_DEFINE_STORE(name)                                                      \
  template <detail::Place Target, detail::ConvertsTo<element_t<Target>> X>           \
  void name(Target&& target, X&& value, KILN_WHERE) {                                \
    using namespace detail;                                                          \
    static_assert(check_writable<Target>());                                         \
    const NodeId stored = node_as<element_t<Target>>(std::forward<X>(value), where); \
    perform(Op::name, {address_in_memory(target, where), stored}, where);            \
  }

/// `ldca(x[i])` caches at all levels.
KILN_DEFINE_LOAD(ldca)
/// Caches in L2 only.
KILN_DEFINE_LOAD(ldcg)
/// Streams: the element is likely to be read once.
KILN_DEFINE_LOAD(ldcs)
/// This is the element's last use.
KILN_DEFINE_LOAD(ldlu)
/// Fetches again, whatever is cached.
KILN_DEFINE_LOAD(ldcv)

/// `stwb(x[i], v)` writes back at all levels.
KILN_DEFINE_STORE(stwb)
/// Caches in L2 only.
KILN_DEFINE_STORE(stcg)
/// Streams: the element is not likely to be read soon.
KILN_DEFINE_STORE(stcs)
/// Writes through L2 to system memory.
KILN_DEFINE_STORE(stwt)

#undef KILN_DEFINE_STORE
#undef KILN_DEFINE_LOAD

/// No compiler drops, merges or reorders a volatile access. It takes global or shared memory.
template <detail::Place Source>
auto volatile_load(Source&& source, KILN_WHERE) {
  using namespace detail;
  return Var<element_t<Source>>(FromNode{access_atomically(Op::volatile_load, {}, where, source)});
}

template <detail::Place Target, detail::ConvertsTo<element_t<Target>> X>
void volatile_store(Target&& target, X&& value, KILN_WHERE) {
  using namespace detail;
  static_assert(check_writable<Target>());
  const NodeId stored = node_as<element_t<Target>>(std::forward<X>(value), where);
  record_atomic(Op::volatile_store, {address_in_memory(target, where), stored}, {});
}

}  // namespace kiln
