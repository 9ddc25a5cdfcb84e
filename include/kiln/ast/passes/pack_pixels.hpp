// Stores four floats as four bytes in three instructions, where converting each would take eight.
#pragma once

#include <kiln/ast/vectors.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// Needs temporaries to be inlined, and conversions to be guarded.
/// Leaves each store of a vector of four bytes that come from floats as a store of one word.
inline void pack_pixels(Program& program) {
  const auto is_byte = [&](NodeId id) {
    return program[id].is(Op::to_integer) && program.type(id) == types::u8 &&
           program.type(program[id].operands[0]) == types::f32;
  };
  for_each_region(program, [&](Region& block) {
    for (Statement& store : block) {
      if (store.kind != Statement::Kind::store || !program[store.value].is(Op::construct)) continue;
      const Node &pixel = program[store.value], &place = program[store.target];
      if (pixel.type->size != 4 || pixel.type->alignment != 4 || pixel.operands.size() != 4 ||
          !place.is(Op::index) || is_part(program, place) ||
          !std::ranges::all_of(pixel.operands, is_byte))
        continue;
      NodeIds floats;
      for (const NodeId byte : pixel.operands) floats.push_back(program[byte].operands[0]);
      store.value =
          make_operation(program, Op::to_bytes, types::u32, std::move(floats), store.where);
      store.target = make_vector_place(program, store.target, 4);
    }
  });
}

}  // namespace kiln::detail
