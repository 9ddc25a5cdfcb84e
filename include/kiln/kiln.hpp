// kiln: GPU kernels, written inline in C++.
#pragma once

// A compiler lists each #include on the way to an error. So the headers with most of the messages
// come first, each after those that it needs.
// clang-format off
#include <kiln/core/geometry.hpp>
#include <kiln/lang/trace/element.hpp>
#include <kiln/lang/trace/operands.hpp>
#include <kiln/lang/values/operator_rules.hpp>
#include <kiln/lang/values/operators.hpp>
#include <kiln/lang/values/var.hpp>
#include <kiln/lang/control/branch.hpp>
#include <kiln/lang/control/loop.hpp>
#include <kiln/lang/math/define_function.hpp>
#include <kiln/lang/memory/span.hpp>
#include <kiln/lang/values/record_layout.hpp>
#include <kiln/runtime/memory/view.hpp>
#include <kiln/runtime/memory/array.hpp>
#include <kiln/launch/arguments/binding.hpp>
#include <kiln/launch/arguments/signature.hpp>
// clang-format on

#include <kiln/array/captured_element.hpp>
#include <kiln/array/copy.hpp>
#include <kiln/array/host_arguments.hpp>
#include <kiln/array/misuse.hpp>
#include <kiln/array/transfer.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/lang/control/device_function.hpp>
#include <kiln/lang/control/raise.hpp>
#include <kiln/lang/control/sequence.hpp>
#include <kiln/lang/control/switch.hpp>
#include <kiln/lang/math/functions.hpp>
#include <kiln/lang/math/overflow.hpp>
#include <kiln/lang/memory/arrays.hpp>
#include <kiln/lang/memory/cache_hint.hpp>
#include <kiln/lang/threads/atomic.hpp>
#include <kiln/lang/threads/collective.hpp>
#include <kiln/lang/threads/positions.hpp>
#include <kiln/lang/threads/warp.hpp>
#include <kiln/lang/trace/print.hpp>
#include <kiln/lang/trace/raw.hpp>
#include <kiln/lang/values/record.hpp>
#include <kiln/lang/values/vec.hpp>
#include <kiln/launch/arguments/captured_array.hpp>
#include <kiln/launch/kernel.hpp>
#include <kiln/launch/loops/parallel_for.hpp>
#include <kiln/launch/per_shape.hpp>
#include <kiln/runtime/cache/cache_stats.hpp>
#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/memory/ipc.hpp>
#include <kiln/runtime/memory/memory.hpp>
#include <kiln/runtime/memory/view_functions.hpp>
#include <kiln/runtime/stream/graph.hpp>

#ifndef KILN_COMPILED
#include <kiln/engine/array.hpp>
#include <kiln/engine/ast.hpp>
#include <kiln/engine/core.hpp>
#include <kiln/engine/lang.hpp>
#include <kiln/engine/launch.hpp>
#include <kiln/engine/runtime.hpp>
#endif
