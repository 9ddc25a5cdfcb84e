// The bodies of `kiln/launch`, compiled once for `kiln::compiled`.
#include <kiln/launch/compiled_kernel-inl.hpp>
#include <kiln/launch/parallel_loop-inl.hpp>
#include <kiln/launch/traced_kernel-inl.hpp>
