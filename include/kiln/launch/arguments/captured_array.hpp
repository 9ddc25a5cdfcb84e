// Device arrays that a kernel's lambda captures.
#pragma once

#include <memory>
#include <vector>

#include <kiln/lang/memory/span.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln {
namespace detail {

/// A launch checks and orders them as it does its arguments.
struct CapturedMemory {
  struct Entry {
    Index address;
    Residence memory;
    SourceLocation where;
  };

  static void add(Trace& trace, const StridedBytes& array, const Residence& memory,
                  SourceLocation where) {
    trace.note_used_array();
    Program& program = trace.program();
    const CapturedArray added{array.address(), array.bytes()};
    bool is_new = true;
    for (const CapturedArray& known : program.captured_arrays) is_new &= !(known == added);
    if (is_new) program.captured_arrays.push_back(added);

    if (!program.captured_memory) program.captured_memory = std::make_shared<CapturedMemory>();
    CapturedMemory& all = *program.captured_memory;
    for (const Entry& known : all.arrays) {
      if (known.address == added.address && known.memory == memory) return;
    }
    all.arrays.push_back({added.address, memory, where});
    if (Allocation* block = trace.allocation_of(array.data))
      all.kept.push_back(Buffer::share(*block, memory.space));
  }

  std::vector<Entry> arrays;
  std::vector<Buffer> kept;  ///< Those that the lambda made, which would otherwise end with it.
};

}  // namespace detail

/// A captured `Array` or `View`, in a kernel. Its address and its shape become constants, so later
/// writes to its elements show, and a launch throws once it is gone. The kernel keeps one that its
/// lambda made.
template <detail::DeviceArray X>
auto span_of(X&& array, detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  const auto view = view_of(std::forward<X>(array));
  Trace& trace = Trace::current(where);
  CapturedMemory::add(trace, erased(view), residence_of(view), where);
  Shape shape{node_of(view.data())};
  for (const Index extent : layout_of(view).extents) shape.extents.push_back(trace.integer(extent));
  for (const Index stride : layout_of(view).strides) shape.strides.push_back(trace.integer(stride));
  return Span<std::remove_pointer_t<decltype(view.data())>, Plain<X>::rank>(shape);
}

}  // namespace kiln
