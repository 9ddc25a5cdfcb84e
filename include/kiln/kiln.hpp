// kiln: GPU kernels, written inline in C++.
#pragma once

#include <kiln/array/captured_element.hpp>
#include <kiln/array/copy.hpp>
#include <kiln/array/host_arguments.hpp>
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
