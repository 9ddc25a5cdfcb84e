// The bodies of `kiln/bench` that time work, compiled once for `kiln::compiled`.
#include <kiln/bench/compare-inl.hpp>
#include <kiln/bench/hardware-inl.hpp>
#include <kiln/bench/measure-inl.hpp>
#include <kiln/bench/tune-inl.hpp>
#include <kiln/bench/work-inl.hpp>
