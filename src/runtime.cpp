// The bodies of `kiln/runtime`, compiled once for `kiln::compiled`.
#include <kiln/runtime/allocator-inl.hpp>
#include <kiln/runtime/buffer-inl.hpp>
#include <kiln/runtime/cache_stats-inl.hpp>
#include <kiln/runtime/device-inl.hpp>
#include <kiln/runtime/graph-inl.hpp>
#include <kiln/runtime/ipc-inl.hpp>
#include <kiln/runtime/memory-inl.hpp>
#include <kiln/runtime/reset-inl.hpp>
#include <kiln/runtime/residence-inl.hpp>
#include <kiln/runtime/stream-inl.hpp>
