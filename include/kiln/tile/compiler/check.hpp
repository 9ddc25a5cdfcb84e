// Refuses what has no meaning in a tile kernel, and tiles that no block could hold.
#pragma once

#include <kiln/core/layout.hpp>
#include <kiln/core/options.hpp>
#include <kiln/tile/compiler/graph.hpp>

namespace kiln::detail::untyped::tile_compiler {

inline void check_tile_options(const KernelOptions& options, SourceLocation where) {
  if (options.max_cluster_blocks > 0) {
    fail<TraceError>(where, {"a tile kernel's clusters have a fixed size. Give .cluster in place "
                             "of .max_cluster_blocks"});
  }
  if (const int threads = std::max(options.warps, 1) * warp_size;
      options.max_threads > 0 && options.max_threads < threads) {
    fail<TraceError>(
        where, {"the option .max_threads is ", options.max_threads, ", but this tile kernel needs ",
                threads, " threads. Give only .warps"});
  }
}

inline bool is_about_threads(const Node& node) {
  if (node.is(Category::position)) return !node.is(Op::block_idx) && !node.is(Op::grid_dim);
  if (node.is(Op::raw) || node.is(Op::external_call)) return false;
  return node.has(effect::waits | effect::convergent) || node.is(Op::allocate) ||
         node.is(Op::start_timing) || node.is(Op::copy_async) || node.is(Op::wait_copies);
}

inline void refuse_threads(const Program& program) {
  const auto refuse = [](SourceLocation where, std::string_view feature) {
    fail<TraceError>(where,
                     {"a tile kernel cannot use ", feature,
                      ", since kiln chooses its threads, its shared memory and its barriers. "
                      "Work on tiles, with iota_tile for positions, or write a kernel"});
  };
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind == Statement::Kind::declare) {
      const Role role = program.variables[program[statement.target].variable()].role;
      if (role == Role::shared_array || role == Role::dynamic_array)
        refuse(statement.where, "shared arrays");
    }
    for_each_operand(program, statement, [&](NodeId id) {
      const Node& node = program[id];
      if (is_about_threads(node))
        refuse(node.where.file != nullptr ? node.where : statement.where, feature_of(node.op));
    });
  });
}

/// Visits the places that a statement itself may change.
inline void for_each_changed_place(const Program& program, const Statement& statement,
                                   Callback<void(const Node& whole)> visit) {
  if (statement.changes_target()) visit(whole_of(program, statement.target));
  if (statement.value == no_node || !program[statement.value].is(Op::call)) return;
  for_each_argument(program, program[statement.value], [&](NodeId argument, VariableId parameter) {
    const Variable& variable = program.variables[parameter];
    if (variable.is_reference && !variable.is_const) visit(whole_of(program, argument));
  });
}

/// Each thread has its own copy of the kernel's variables and local arrays, and they must agree.
class AgreementCheck {
 public:
  AgreementCheck(const Program& program, const TileGraph& graph, Pointers& pointers)
      : program_(program), graph_(graph), pointers_(pointers) {}

  void run() const {
    for (StepId step = 0; step < graph_.size(); ++step) {
      const Statement& statement = graph_[step].statement;
      if (!graph_.works_on_tiles(step)) {
        if (graph_[step].behaviour.has_side_effects && may_write_locals(statement)) {
          fail<TraceError>(statement.where,
                           {"this may write both to a local array and to memory, which in a tile "
                            "kernel must be separate statements"});
        }
        continue;
      }
      if (graph_.accesses_tile(step) && !graph_.does(step, Op::load_tile) &&
          reaches_kernels_array(graph_.operation(step).operands[0])) {
        fail<TraceError>(statement.where,
                         {"a tile cannot be stored in a local array, of which each thread has its "
                          "own. Keep it as a Tile, or pass an Array as scratch space"});
      }
      if (graph_[step].behaviour.has_side_effects && !statement.body.empty() &&
          !graph_.does(step, Op::map_tile)) {
        fail<TraceError>(statement.where,
                         {"the operation of a reduction or a scan may only compute its result. Do "
                          "the rest in a map"});
      }
      for_each_statement(statement.body, [&](const Statement& inner) { check_in_region(inner); });
    }
  }

 private:
  bool reaches_kernels_array(NodeId pointer) const {
    for (VariableId id = 0; id < program_.variables.size(); ++id) {
      if (program_.variables[id].role == Role::local_array &&
          graph_.flow(id).definition != no_step && pointers_.may_point_into(pointer, id))
        return true;
    }
    return false;
  }

  bool may_write_locals(const Statement& statement) const {
    bool result = false;
    for_each_changed_place(program_, statement, [&](const Node& whole) {
      result |= whole.is(Op::element) && reaches_kernels_array(whole.operands[0]);
    });
    if (statement.value == no_node || !program_[statement.value].is(Op::call)) return result;
    for (const NodeId argument : program_[statement.value].operands) {
      result |= program_.type(argument).is_pointer() && pointers_.is_written_through(argument) &&
                reaches_kernels_array(argument) && writes_memory(program_[statement.value]);
    }
    return result;
  }

  bool writes_memory(const Node& call) const {
    return any_statement(program_.functions[call.callee()].body, [&](const Statement& each) {
      return each.kind == Statement::Kind::store || value_is(program_, each, Op::call);
    });
  }

  void check_in_region(const Statement& statement) const {
    if (statement.kind == Statement::Kind::return_) {
      fail<TraceError>(
          statement.where,
          {"return_() cannot leave a function of a tile's elements. Use select or if_"});
    }
    bool changes_outer = may_write_locals(statement);
    for_each_changed_place(program_, statement, [&](const Node& whole) {
      changes_outer |=
          whole.is(Op::variable) && (graph_.flow(whole.variable()).definition != no_step ||
                                     graph_.definitions().is_argument(whole.variable()));
    });
    if (!changes_outer) return;
    fail<TraceError>(
        statement.where,
        {"this changes a value of the whole block from a function of a tile's elements, "
         "which run in any order. Return a value for each, and reduce that tile"});
  }

  const Program& program_;
  const TileGraph& graph_;
  Pointers& pointers_;
};

inline void check_sizes(const TileGraph& graph, const KernelOptions& options) {
  const int warps = options.warps > 0 ? options.warps : options.max_threads / warp_size;
  constexpr Index bytes_in_warp = 32 * 1024;  // Of registers, at most.
  for (const VariableId tile : graph.tiles()) {
    const Flow& flow = graph.flow(tile);
    const auto accesses = [&](StepId step) { return graph.accesses_tile(step); };
    const bool is_held = !flow.is_inline || std::ranges::any_of(flow.readers, accesses);
    const Index bytes = is_held ? bytes_in(graph.type(tile)) : 0;
    const auto refuse = [&](const std::string& advice) {
      fail<TraceError>(graph.definition(tile).where,
                       {"this tile of ", elements_in(graph.shape(tile)), " elements has ", bytes,
                        " bytes, which is too large", advice});
    };
    if (bytes > tiles::register_file_bytes) refuse(tiles::advice_on_size);
    const auto multiplies = [&](StepId step) { return graph.does(step, Op::mma_tile); };
    const bool is_only_a_factor = flow.writers.empty() &&
                                  std::ranges::all_of(flow.readers, multiplies) &&
                                  graph.does(flow.definition, Op::load_tile);
    if (warps > 0 && !is_only_a_factor && bytes > warps * bytes_in_warp)
      refuse(concat({" for the registers of ", options.warps > 0 ? ".warps = " : ".max_threads = ",
                     options.warps > 0 ? options.warps : options.max_threads,
                     ". Give more warps, or leave that option out"}));
  }
  const auto [bytes, step] =
      graph.peak([&](VariableId tile) { return bytes_in(graph.type(tile)); });
  if (bytes <= tiles::most_live_bytes) return;
  fail<TraceError>(graph[step].statement.where,
                   {"the tiles that are alive here have ", bytes, " bytes, which is too large",
                    tiles::advice_on_size});
}

}  // namespace kiln::detail::untyped::tile_compiler
