// The bodies of the `KILN_API` functions of algorithm/, except for those of matmul.
#pragma once

#include <kiln/algorithm/batched/batched-inl.hpp>
#include <kiln/algorithm/expression/erased-inl.hpp>
#include <kiln/algorithm/histogram/histogram-inl.hpp>
#include <kiln/algorithm/indexing/indexing-inl.hpp>
#include <kiln/algorithm/reduce/fused-inl.hpp>
#include <kiln/algorithm/reduce/reduce-inl.hpp>
#include <kiln/algorithm/scan/copy_if-inl.hpp>
#include <kiln/algorithm/scan/scan-inl.hpp>
#include <kiln/algorithm/sort/sort-inl.hpp>
#include <kiln/algorithm/sort/top_k-inl.hpp>
