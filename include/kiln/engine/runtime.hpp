// The bodies of the `KILN_API` functions of runtime/.
#pragma once

#include <kiln/runtime/device/device-inl.hpp>
#include <kiln/runtime/memory/any_view-inl.hpp>
#include <kiln/runtime/memory/buffer-inl.hpp>
#include <kiln/runtime/memory/ipc-inl.hpp>
#include <kiln/runtime/memory/memory-inl.hpp>
#include <kiln/runtime/memory/reach-inl.hpp>
#include <kiln/runtime/stream/graph-inl.hpp>
#include <kiln/runtime/stream/stream-inl.hpp>
