#include <kiln/engine/bundle.hpp>
