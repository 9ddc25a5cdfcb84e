#include <kiln/engine/matmul.hpp>
