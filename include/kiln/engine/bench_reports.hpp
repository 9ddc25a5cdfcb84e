// The bodies of the `KILN_API` functions of bench/ that show and keep results. Only these
// need nlohmann-json.
#pragma once

#include <kiln/bench/main-inl.hpp>
#include <kiln/bench/output/csv-inl.hpp>
#include <kiln/bench/output/json-inl.hpp>
#include <kiln/bench/output/plot-inl.hpp>
#include <kiln/bench/output/tuning_file-inl.hpp>
#include <kiln/bench/report-inl.hpp>
