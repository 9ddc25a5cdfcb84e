// kiln: GPU kernels, written inline in C++.
#pragma once

#include <kiln/array/copy.hpp>
#include <kiln/array/transfer.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/lang/atomic.hpp>
#include <kiln/lang/cache_hint.hpp>
#include <kiln/lang/collective.hpp>
#include <kiln/lang/constant.hpp>
#include <kiln/lang/device_function.hpp>
#include <kiln/lang/heap.hpp>
#include <kiln/lang/math.hpp>
#include <kiln/lang/memory.hpp>
#include <kiln/lang/print.hpp>
#include <kiln/lang/raise.hpp>
#include <kiln/lang/raw.hpp>
#include <kiln/lang/record.hpp>
#include <kiln/lang/sequence.hpp>
#include <kiln/lang/switch.hpp>
#include <kiln/lang/thread.hpp>
#include <kiln/lang/vec.hpp>
#include <kiln/launch/captured_array.hpp>
#include <kiln/launch/kernel.hpp>
#include <kiln/launch/parallel_for.hpp>
#include <kiln/runtime/cache_stats.hpp>
#include <kiln/runtime/device.hpp>
