// The bodies of the `KILN_API` functions of launch/.
#pragma once

#include <kiln/launch/arguments/captured_array-inl.hpp>
#include <kiln/launch/compile/compiled_kernel-inl.hpp>
#include <kiln/launch/compile/lowered_kernel-inl.hpp>
#include <kiln/launch/launch_kernel-inl.hpp>
#include <kiln/launch/loops/call_sites-inl.hpp>
#include <kiln/launch/loops/parallel_loop-inl.hpp>
#include <kiln/launch/traced_kernel-inl.hpp>
