// The bodies of `kiln/launch`, compiled once for `kiln::compiled`.
#include <kiln/launch/compile/compiled_kernel-inl.hpp>
#include <kiln/launch/loops/parallel_loop-inl.hpp>
#include <kiln/launch/traced_kernel-inl.hpp>
