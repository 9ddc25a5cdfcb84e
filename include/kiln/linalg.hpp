// Small vectors and matrices, the same on the host and in kernels.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/linalg/algebra.hpp>
#include <kiln/linalg/elimination.hpp>
#include <kiln/linalg/lanewise.hpp>
#include <kiln/linalg/mat.hpp>
#include <kiln/linalg/svd.hpp>
#include <kiln/linalg/vectors.hpp>
