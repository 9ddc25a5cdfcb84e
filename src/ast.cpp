#include <kiln/engine/ast.hpp>
