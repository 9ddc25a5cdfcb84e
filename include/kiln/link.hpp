// Device functions that were written or compiled elsewhere, and kiln's own for use elsewhere.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/link/export_function.hpp>
#include <kiln/link/external_function.hpp>

#ifndef KILN_COMPILED
#include <kiln/engine/link.hpp>
#endif
