// The bodies of the `KILN_API` functions of algorithm/, except for those of matmul.
#pragma once

#include <kiln/algorithm/batched/batched-inl.hpp>
#include <kiln/algorithm/expression/erased-inl.hpp>
#include <kiln/algorithm/histogram/histogram-inl.hpp>
#include <kiln/algorithm/reduce/reduce-inl.hpp>
#include <kiln/algorithm/scan/copy_if-inl.hpp>
#include <kiln/algorithm/scan/scan-inl.hpp>
#include <kiln/algorithm/sort/sort-inl.hpp>
