// The bodies of the `KILN_API` functions of bench/ that time work.
#pragma once

#include <kiln/bench/autotuned-inl.hpp>
#include <kiln/bench/measure-inl.hpp>
#include <kiln/bench/timed-inl.hpp>
#include <kiln/bench/tune-inl.hpp>
#include <kiln/bench/work-inl.hpp>
