// Loads and stores that tell the GPU's caches what to keep.
#pragma once

#include <utility>

#include <kiln/lang/threads/atomic.hpp>

namespace kiln {

#define KILN_DEFINE_LOAD(hint)                                                                    \
  template <detail::Place Source>                                                                 \
  auto ld##hint(Source&& source, KILN_WHERE) {                                                    \
    return detail::perform<element_t<Source>>(detail::Op::ld##hint,                               \
                                              {detail::address_in_memory(source, where)}, where); \
  }
#define KILN_DEFINE_STORE(hint)                                                      \
  template <detail::Place Target, detail::ConvertsTo<element_t<Target>> X>           \
  void st##hint(Target&& target, X&& value, KILN_WHERE) {                            \
    using namespace detail;                                                          \
    static_assert(check_writable<Target>());                                         \
    const NodeId stored = node_as<element_t<Target>>(std::forward<X>(value), where); \
    perform(Op::st##hint, {address_in_memory(target, where), stored}, where);        \
  }

/// `ldca(x[i])` caches at all levels.
KILN_DEFINE_LOAD(ca)
/// Caches in L2 only.
KILN_DEFINE_LOAD(cg)
/// Streams: the element is likely to be read once.
KILN_DEFINE_LOAD(cs)
/// This is the element's last use.
KILN_DEFINE_LOAD(lu)
/// Fetches again, whatever is cached.
KILN_DEFINE_LOAD(cv)

/// `stwb(x[i], v)` writes back at all levels.
KILN_DEFINE_STORE(wb)
/// Caches in L2 only.
KILN_DEFINE_STORE(cg)
/// Streams: the element is not likely to be read soon.
KILN_DEFINE_STORE(cs)
/// Writes through L2 to system memory.
KILN_DEFINE_STORE(wt)

#undef KILN_DEFINE_STORE
#undef KILN_DEFINE_LOAD

}  // namespace kiln
