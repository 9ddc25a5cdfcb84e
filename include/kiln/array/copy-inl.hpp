#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include <kiln/array/copy.hpp>
#include <kiln/array/elementwise_kernel.hpp>
#include <kiln/array/permute_kernel.hpp>

namespace kiln::detail {

/// Views both sides as the widest integers that their elements are made of. A few kernels then
/// serve every type.
inline void split_into_words(AnyView& to, AnyView& from) {
  const Index all_bits = to.element_size() | to.ref().address() | from.ref().address() | 8;
  const Index word = all_bits & -all_bits;
  for (AnyView* side : {&to, &from}) {
    side->split_elements(word);
    side->type = &types::integer(static_cast<std::size_t>(word), false);
  }
  merge_all_axes(to, {&from, 1});
}

template <class Word>
void copy_words_on_host(Word* to, const Word* from, LayoutRef target,
                        std::span<const Index> source) {
  for (Index k = 0; k < target.extents[0]; ++k, to += target.strides[0], from += source[0]) {
    if (source.size() == 1) {
      std::memcpy(to, from, sizeof(Word));
    } else {
      copy_words_on_host(to, from, {target.extents.subspan(1), target.strides.subspan(1)},
                         source.subspan(1));
    }
  }
}

inline void copy_on_host(AnyView to, AnyView from) {
  split_into_words(to, from);
  const auto copy_as = [&]<class Word>(Word) {
    if (to.element_size() == sizeof(Word))
      copy_words_on_host(static_cast<Word*>(to.data()), static_cast<const Word*>(from.data()),
                         to.layout(), from.strides());
  };
  copy_as(std::uint8_t{}), copy_as(std::uint16_t{}), copy_as(std::uint32_t{}),
      copy_as(std::uint64_t{});
}

KILN_API void copy_words(const AnyView& to, const AnyView& from, SourceLocation where) {
  plan_and_launch({}, [&] {
    struct Copies;
    AnyView output = to, leaf = from;
    Input input{.leaves = {&leaf, 1}, .sites = call_sites<true, Copies>()};
    if (const auto kernel = untyped::PermuteKernel::try_on("copy", true, output, input))
      return kernel->run(output, where);
    untyped::ElementwiseKernel("copy", true, output, input, where).run(output, where);
  });
}

KILN_API void copy_on_device(AnyView to, AnyView from, SourceLocation where) {
  split_into_words(to, from);
  if (is_row_major(to.layout()) && is_row_major(from.layout()))
    return copy_bytes(to.target(), from.source(), to.size_bytes());
  copy_words(to, from, where);
}

KILN_API void copy_across(const AnyView& to, const AnyView& from, SourceLocation where) {
  const auto is_pageable = [](const AnyView& view) {
    return view.provenance.space == MemorySpace::pageable;
  };
  const bool gathers = !is_row_major(from.layout()), scatters = !is_row_major(to.layout());

  if (TraceContext* trace = TraceContext::innermost()) trace->check_work(where);
  require_alive(from.provenance, where);
  rehearse_copies();
  if (to.size() == 0) {
    if (is_pageable(to)) wait_to_read(from.provenance, where);
  } else if ((gathers && is_pageable(from)) || (scatters && is_pageable(to))) {
    const auto bytes = std::make_unique<std::byte[]>(to.size_bytes());
    const AnyView staged =
        host_view(bytes.get(), to.extents(), static_cast<std::size_t>(to.element_size()));
    if (gathers && is_pageable(from)) {
      copy_on_host(staged, from);
      copy_across(to, staged, where);
    } else {
      copy_across(staged, from, where);
      copy_on_host(to, staged);
    }
  } else if (gathers) {
    if (is_pageable(to)) wait_to_read(from.provenance, where);
    const HomeScope scope(from.provenance);
    const AnyArray staged(from, where);
    copy_on_device(staged, from, where);
    copy_across(to, staged, where);
  } else if (const HomeScope scope(to.provenance); scatters) {
    const AnyArray staged(to, where);
    copy_across(staged, from, where);
    copy_on_device(to, staged, where);
    if (to.provenance.is_on_host() && is_on_default_stream()) drain_current_stream();
  } else {
    transfer_bytes(to.target(), from.source(), to.size_bytes(), where);
  }
}

KILN_API void copy_views(const AnyView& to, const AnyView& from, SourceLocation where) {
  if (!std::ranges::equal(to.extents(), from.extents())) {
    fail<ShapeError>(
        where, {"cannot copy an array of shape ", describe(from.extents()), " to one of shape ",
                describe(to.extents()), ". The shapes must be equal"});
  }
  require_alive(from.provenance, where);
  rehearse_copies();
  if (to.size() == 0 ||
      (to.data() == from.data() && std::ranges::equal(to.strides(), from.strides())))
    return;
  const BoundScope bound(to.provenance, from.provenance);
  const HomeScope scope(to.provenance);
  if (!is_reachable(to.provenance) || !is_reachable(from.provenance))
    return copy_across(to, from, where);

  // With no stream named, a copy from or to the host has finished when it returns.
  const bool is_download = to.provenance.is_on_host() && is_on_default_stream();
  const bool is_upload = from.provenance.is_on_host() && is_on_default_stream();
  if (is_download) wait_to_read(from.provenance, where);
  if (to.ref().bytes().meets(from.ref().bytes())) {
    const AnyArray staged(from, where);
    copy_on_device(staged, from, where);
    copy_on_device(to, staged, where);
  } else if (is_row_major(to.layout()) && is_row_major(from.layout())) {
    copy_bytes(to.target(), from.source(), to.size_bytes());
  } else {
    copy_on_device(to, from, where);
  }
  if (is_download || is_upload) drain_current_stream();
}

KILN_API void fill_view(AnyView to, const void* value, SourceLocation where) {
  if (to.size() == 0) return;
  struct Fills;
  AnyView scalar = AnyView::scalar(value, *to.type, to.type->size);
  Input input{.leaves = {&scalar, 1}, .sites = call_sites<true, Fills>()};
  const BoundScope bound(to.provenance);
  const HomeScope scope(to.provenance);
  plan_and_launch(
      {&to, 1}, [&] { untyped::ElementwiseKernel("fill", true, to, input, where).run(to, where); });
}

}  // namespace kiln::detail
