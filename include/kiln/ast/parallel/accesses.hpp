// The accesses that every iteration of a parallel loop is certain to make.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include <kiln/ast/parallel/formulas.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// An access counts only if each inner loop in the bit mask `loops` makes a trip.
struct CertainAccesses {
  struct Subscript {
    TermId index, extent;
    unsigned axis, loops;
    SourceLocation where;
  };

  /// A plain load, and later a plain store to the same bytes.
  struct Update {
    TermId address;
    unsigned loops;
    SourceLocation where;
  };

  /// A plain store, and a plain load of the same field that may be in the same array.
  struct Dependence {
    TermId stored, loaded;
    bool is_operand;  ///< Whether the stored value is `+`, `-`, `*` or `/` of the loaded one.
    SourceLocation where;
  };

  std::vector<Term> terms;  ///< The first is unknown.
  std::vector<Subscript> subscripts;
  std::vector<Update> updates;
  std::vector<Dependence> dependences;  ///< Only of accesses outside inner loops.
};

/// Runs the body once on formulas, through device functions and counted loops. Equal formulas get
/// one term. Code that may not run is walked too, but only to forget the variables that it changes.
class AccessFinder {
 public:
  /// The last `rank` parameters are the indices.
  AccessFinder(const Program& program, std::size_t rank)
      : program_(program), variables_(program.variables.size()), axes_(rank) {
    for_each_node(program, [&](NodeId, const Node& node) {
      has_atomics_ |= node.is_access() || node.has(effect::communicates);
      has_throws_ |= is_throw(node);
    });
    unknown();
    const auto& parameters = program.kernel().parameters;
    const std::size_t first_index = parameters.size() - rank;
    for (std::uint32_t k = 0; k < parameters.size(); ++k) {
      for (VariableId id = parameters[k].first; id < parameters[k].end(); ++id) {
        const Index offset = Index{sizeof(Index)} * (id - parameters[k].first);
        variables_[id].value =
            k < first_index
                ? intern({Kind::argument, program.variables[id].type, {}, offset, k})
                : intern({.kind = Kind::index, .place = static_cast<unsigned>(k - first_index)});
      }
    }
  }

  CertainAccesses run() && {
    walk(program_.kernel().body);
    pair_stores_with_loads();
    keep_needed_terms();
    return std::move(found_);
  }

 private:
  using Kind = Term::Kind;
  static constexpr TermId none = 0;
  static constexpr int most_calls = 256;
  static constexpr std::size_t most_terms = 1024;  ///< Each call of the loop computes them all.
  static constexpr std::size_t most_dependences = 32;

  /// Some bytes of a variable, of the element at `address`, or of a `value` that has no place.
  struct Place {
    VariableId variable = no_node;
    TermId address = none, value = none;
    const Type* type = nullptr;
    Index offset = 0;
    bool is_whole = true;
    bool is_exact = true;  ///< Whether the offset is known.
    SourceLocation where{};
  };

  struct VariableState {
    TermId value = none;
    bool has_escaped = false;  ///< Its address was taken.
    Place referent{};          ///< Of a reference parameter.
  };

  struct TermFacts {
    bool is_computable = false;
    bool varies = false;             ///< Whether it depends on an index of the loop.
    bool is_loaded = false;          ///< Of an address: whether a certain load has read there.
    std::uint64_t loaded_bytes = 0;  ///< A mask of the first 64 bytes: which were read as numbers.
    unsigned loops = 0;              ///< A mask of the inner loops around its loads.
  };

  struct Store {
    Place place;
    TermId value;
  };

  bool is_throw(const Node& node) const {
    return node.is(Category::requirement) && integer_value(program_[node.operands[0]]) == 0;
  }

  /// Bytes that tell one list of numbers from another.
  static std::string key_of(std::span<const Index> numbers) {
    return {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()};
  }

  TermId unknown() { return add({}); }

  /// How many operands an operation has, or 0 if the host cannot compute it before a launch.
  static std::size_t computable_arity(Op op) {
    switch (op) {
      case Op::cast:
      case Op::negate: return 1;
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::divide:
      case Op::modulo:
      case Op::shift_left:
      case Op::shift_right:
      case Op::bit_and:
      case Op::less:
      case Op::min:
      case Op::max: return 2;
      case Op::select: return 3;
      default: return 0;
    }
  }

  TermId add(const Term& term) {
    const auto is_number = [](const Type& type) {
      return type.is_integer() || type.is_bool() || type.is_pointer();
    };
    bool is_computable = term.kind != Kind::unknown && term.kind != Kind::load;
    if (term.kind == Kind::operation) {
      const std::size_t arity = computable_arity(term.op);
      is_computable = arity != 0;
      for (std::size_t k = 0; k < arity; ++k)
        is_computable &= facts_[term.operands[k]].is_computable;
    }
    bool varies = term.kind == Kind::index;
    for (const TermId operand : term.operands) varies |= operand != none && facts_[operand].varies;
    found_.terms.push_back(term);
    facts_.push_back({is_computable && is_number(*term.type), varies});
    return static_cast<TermId>(facts_.size() - 1);
  }

  TermId intern(const Term& term) {
    const auto& [a, b, c, d] = term.operands;
    const Index key[] = {
        static_cast<int>(term.kind), term.type->id, a, b, c, d, term.number, term.place,
        static_cast<int>(term.op)};
    int& id = numbers_[key_of(key)];
    if (id == 0) id = static_cast<int>(add(term));
    return static_cast<TermId>(id);
  }

  Place place_of(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Op::variable)) {
      const Place& referent = variables_[node.variable()].referent;
      return referent.type != nullptr ? referent
                                      : Place{.variable = node.variable(), .type = node.type};
    }
    if (!node.is(Op::member) && !node.is(Op::element))
      return {.value = evaluate(id), .type = node.type};

    const bool is_inside = is_part(program_, node);
    Place place = is_inside ? place_of(node.operands[0]) : Place{.where = node.where};
    if (!is_inside) place.address = evaluate(node.operands[0]);
    place.type = node.type;
    place.is_whole = !is_inside;
    if (node.is(Op::member)) {
      const Type& whole = program_.type(node.operands[0]);
      const std::size_t part = node.get<FieldIndex>().field;
      place.offset += static_cast<Index>(whole.is_array() ? part * whole.element->size
                                                          : whole.fields[part].offset);
    }
    const auto size = static_cast<Index>(node.type->size);
    for (std::size_t k = 1; k < node.operands.size(); k += 3) {
      const TermId index = evaluate(node.operands[k]), extent = evaluate(node.operands[k + 1]);
      const TermId stride = evaluate(node.operands[k + 2]);
      if (is_inside) {
        note_subscript(index, extent, 0, node.where);
        const Term& lane = found_.terms[index];
        place.is_exact &=
            lane.kind == Kind::constant && lane.number >= 0 &&
            lane.number < static_cast<Index>(program_.type(node.operands[0]).length());
        if (place.is_exact) place.offset += lane.number * size;
      } else {
        place.address =
            intern({Kind::element, &types::i64, {place.address, index, extent, stride}, size});
      }
    }
    return place;
  }

  void note_subscript(TermId index, TermId extent, unsigned axis, SourceLocation where) {
    if (!is_certain_ || may_have_thrown_) return;
    if (!facts_[index].is_computable || !facts_[extent].is_computable) return;
    const Term &at = found_.terms[index], &size = found_.terms[extent];
    const bool is_inside = at.kind == Kind::constant && at.number >= 0 && at.number < size.number;
    if (size.kind == Kind::constant && (size.number == unknown_extent || is_inside)) return;
    const Index key[] = {index, extent, loops_};
    if (std::exchange(numbers_[key_of(key)], 1) == 0)
      found_.subscripts.push_back({index, extent, axis, loops_, where});
  }

  /// Notes each subscript on the way to an address, as both in `m[i][j]`. Returns their number.
  unsigned note_subscripts(TermId address, SourceLocation where, int depth = 0) {
    constexpr int most_depth = 16;
    const Term term = found_.terms[address];
    if (term.kind != Kind::element || depth == most_depth) return 0;
    const unsigned axis = note_subscripts(term.operands[0], where, depth + 1);
    note_subscript(term.operands[1], term.operands[2], axis, where);
    return axis + (found_.terms[term.operands[2]].number == unknown_extent ? 0 : 1);
  }

  static std::uint64_t bytes_of(const Place& place) {
    if (!place.is_exact || place.offset >= 64) return 0;
    const std::size_t size = place.type->size;
    return (size < 64 ? (std::uint64_t{1} << size) - 1 : ~std::uint64_t{0}) << place.offset;
  }

  /// The fields of a struct that was loaded count only once they are used.
  TermId load(const Place& place) {
    if (is_certain_ && place.is_exact) {
      TermFacts& facts = facts_[place.address];
      facts.is_loaded = true;
      facts.loops |= loops_;
      if (!place.type->is_record() && !place.type->is_array())
        facts.loaded_bytes |= bytes_of(place);
    }
    if (!place.is_exact) return unknown();
    return intern({Kind::load, place.type, {place.address}, place.offset, stores_});
  }

  TermId read(Place place) {
    if (place.address != none) {
      note_subscripts(place.address, place.where);
      return load(place);
    }
    if (place.variable != no_node) {
      VariableState& variable = variables_[place.variable];
      if (variable.value == none || variable.has_escaped) variable.value = unknown();
      place.value = variable.value;
    }
    if (place.is_whole) return place.value;
    const Term whole = found_.terms[place.value];
    place.offset += whole.number;
    if (whole.kind == Kind::argument && place.is_exact)
      return intern({Kind::argument, place.type, {}, place.offset, whole.place});
    if (whole.kind != Kind::load) return unknown();
    place.address = whole.operands[0];
    return load(place);
  }

  void write(const Place& place, TermId value) {
    if (place.variable != no_node)
      variables_[place.variable].value = is_certain_ && place.is_whole ? value : none;
    if (place.address == none) return;
    ++stores_;
    note_subscripts(place.address, place.where);
    if (is_certain_ && loops_ == 0 && !may_hold_lock_) certain_stores_.push_back({place, value});
    TermFacts& facts = facts_[place.address];
    const bool updates =
        place.is_whole ? facts.is_loaded : (facts.loaded_bytes & bytes_of(place)) != 0;
    if (!updates || !is_certain_ || may_hold_lock_) return;
    const Index key[] = {place.address, facts.loops | loops_};
    if (std::exchange(numbers_[key_of(key)], 1) == 0)
      found_.updates.push_back({place.address, facts.loops | loops_, place.where});
  }

  TermId evaluate(NodeId id) {
    const Node& node = program_[id];
    if (node.is(Op::constant))
      return intern({Kind::constant, node.type, {}, static_cast<Index>(node.bits())});
    if (node.is(Op::load)) return read(place_of(node.operands[0]));
    if (node.is(Op::variable) || node.is(Op::member) || node.is(Op::element))
      return read(place_of(id));
    if (node.is(Op::call)) return call(node);
    if (node.is(Op::address)) {
      const Place place = place_of(node.operands[0]);
      if (place.variable != no_node) variables_[place.variable].has_escaped = true;
      if (place.address == none || place.is_whole)
        return place.address != none ? place.address : unknown();
      // Nothing is known of a field's address but the subscripts on the way to it.
      return intern({Kind::element, &types::i64, {place.address, unknown(), none, none}});
    }

    const bool was_certain = is_certain_;
    Term term{Kind::operation, node.type, {}, 0, 0, node.op};
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      term.operands[std::min<std::size_t>(k, 3)] = evaluate(node.operands[k]);
      is_certain_ &= !is_lazy(node);
    }
    is_certain_ = was_certain;
    if (node.is(Op::cast) && program_.type(node.operands[0]).is_pointer()) return term.operands[0];
    if (node.is_access()) note_subscripts(term.operands[0], node.where);
    may_have_thrown_ |= is_throw(node);
    if (node.has(effect::side_effects)) ++stores_;
    const bool is_pure = node.effects == 0 && node.operands.size() <= 4 &&
                         !std::holds_alternative<InlineCodeRef>(node.attribute) &&
                         !node.is(Category::position);
    return is_pure ? intern(term) : unknown();
  }

  TermId call(const Node& node) {
    const bool enters = is_certain_ && ++calls_ <= most_calls;
    std::vector<std::pair<VariableId, VariableState>> bound;
    for_each_argument(program_, node, [&](NodeId argument, VariableId parameter) {
      VariableState state;
      if (program_.variables[parameter].is_reference) {
        state.referent = place_of(argument);
        if (!enters && state.referent.variable != no_node)
          variables_[state.referent.variable].has_escaped = true;
      } else {
        state.value = evaluate(argument);
      }
      bound.emplace_back(parameter, state);
    });
    if (!enters) {
      ++stores_;
      may_have_thrown_ |= has_throws_;
      may_hold_lock_ |= has_atomics_;
      return unknown();
    }
    for (const auto& [parameter, state] : bound) variables_[parameter] = state;
    const TermId outer_result = std::exchange(result_, none);
    walk(program_.functions[node.callee()].body);
    is_certain_ = true;
    may_have_left_ = false;
    const TermId result = std::exchange(result_, outer_result);
    return result != none ? result : unknown();
  }

  void walk_uncertain(const Region& block) {
    const bool was_certain = std::exchange(is_certain_, false);
    walk(block);
    is_certain_ = was_certain && !may_have_left_;
  }

  /// The first walk forgets what one trip leaves for the next, and the last what the loop leaves.
  void walk_loop(const Statement& loop) {
    const bool is_counted = loop.kind == Statement::Kind::for_loop;
    Term counter{Kind::counter};
    if (is_counted) {
      counter.operands = {evaluate(loop.value), evaluate(loop.stop)};
      counter.number = integer_value(program_[loop.step]).value_or(0);
      if (counter.number < 0 && !program_.type(loop.step).is_signed()) counter.number = 0;
      counter.place = static_cast<unsigned>(axes_);
      variables_[program_[loop.target].variable()].value = none;
    }
    may_hold_lock_ |= !is_counted && has_atomics_;
    const bool outer_jumps = std::exchange(may_jump_, false);
    walk_uncertain(loop.body);
    if (is_certain_ && !may_jump_ && counter.number != 0 && axes_ < most_affine_axes) {
      variables_[program_[loop.target].variable()].value = add(counter);
      const unsigned outer_loops = std::exchange(loops_, loops_ | 1U << axes_++);
      walk(loop.body);
      loops_ = outer_loops;
      walk_uncertain(loop.body);
    }
    may_jump_ = outer_jumps;
  }

  void walk(const Region& block) {
    for (const Statement& statement : block) {
      if (statement.is_loop()) {
        walk_loop(statement);
        continue;
      }
      const TermId value = statement.value != no_node ? evaluate(statement.value) : none;
      if (statement.kind == Statement::Kind::declare) {
        const VariableId id = program_[statement.target].variable();
        variables_[id].value = program_.variables[id].is_array() ? none : value;
      } else if (statement.changes_target()) {
        write(place_of(statement.target), value);
      } else if (statement.kind == Statement::Kind::branch) {
        walk_uncertain(statement.body);
        walk_uncertain(statement.otherwise);
      } else if (statement.kind == Statement::Kind::return_) {
        if (is_certain_) result_ = value;
        may_have_left_ = true;
        is_certain_ = false;
      } else if (statement.kind != Statement::Kind::evaluate) {
        may_jump_ = true;
      }
    }
  }

  TermId array_of(TermId address) const {
    while (found_.terms[address].kind == Kind::element) address = found_.terms[address].operands[0];
    return address;
  }

  /// A captured element such as `x[0]` is an argument of its own, and may lie in any array.
  void pair_stores_with_loads() {
    std::unordered_map<TermId, std::vector<TermId>> loads;  // By array, or `none` for any.
    for (TermId id = 1; id < facts_.size(); ++id) {
      if (facts_[id].is_computable && facts_[id].loaded_bytes != 0 && facts_[id].loops == 0)
        loads[facts_[id].varies ? array_of(id) : none].push_back(id);
    }
    for (const Store& store : certain_stores_) {
      if (!facts_[store.place.address].is_computable) continue;
      for (const TermId array : {array_of(store.place.address), none}) {
        for (const TermId loaded : loads[array]) note_dependence(store, loaded);
      }
    }
  }

  void note_dependence(const Store& store, TermId loaded) {
    if (found_.dependences.size() == most_dependences || loaded == store.place.address ||
        (facts_[loaded].loaded_bytes & bytes_of(store.place)) == 0)
      return;
    const Term& value = found_.terms[store.value];
    const auto is_loaded = [&](TermId operand) {
      return found_.terms[operand].kind == Kind::load &&
             found_.terms[operand].operands[0] == loaded;
    };
    const bool is_arithmetic = value.op == Op::add || value.op == Op::subtract ||
                               value.op == Op::multiply || value.op == Op::divide;
    const bool is_operand = value.kind == Kind::operation && is_arithmetic &&
                            std::ranges::any_of(value.operands, is_loaded);
    found_.dependences.push_back({store.place.address, loaded, is_operand, store.place.where});
  }

  /// Drops the terms that no check needs, since each call of the loop computes all that are left.
  void keep_needed_terms() {
    const std::vector<Term> all = std::exchange(found_.terms, {Term{}});
    Table ids(all.size());
    for (const auto& each : found_.subscripts) ids[each.index] = ids[each.extent] = 1;
    for (const auto& each : found_.updates) ids[each.address] = 1;
    for (const auto& each : found_.dependences) ids[each.stored] = ids[each.loaded] = 1;
    for (std::size_t id = all.size(); id-- > 0;) {
      ids[id] = facts_[id].is_computable && (ids[id] != 0 || all[id].kind == Kind::counter);
      for (const TermId operand : all[id].operands) ids[operand] |= ids[id];
    }
    for (std::size_t id = 1; id < all.size(); ++id) {
      if (found_.terms.size() == most_terms) ids[id] = none;
      if (ids[id] == 0) continue;
      ids[id] = static_cast<TermId>(found_.terms.size());
      for (TermId& operand : found_.terms.emplace_back(all[id]).operands) operand = ids[operand];
    }
    for (auto& each : found_.subscripts) {
      each.index = ids[each.index];
      each.extent = ids[each.extent];
    }
    for (auto& each : found_.updates) each.address = ids[each.address];
    for (auto& each : found_.dependences) {
      each.stored = ids[each.stored];
      each.loaded = ids[each.loaded];
    }
  }

  const Program& program_;
  CertainAccesses found_;
  std::vector<TermFacts> facts_;
  std::vector<VariableState> variables_;
  std::vector<Store> certain_stores_;
  /// The ids of terms, and 1 for each access that has been noted.
  std::unordered_map<std::string, int> numbers_;
  bool has_atomics_ = false, has_throws_ = false;

  // Where the walk is.
  std::size_t axes_;
  unsigned loops_ = 0;
  unsigned stores_ = 0;  ///< Loads of one address give one term only with no store between them.
  int calls_ = 0;
  TermId result_ = none;
  bool is_certain_ = true;
  bool may_have_left_ = false;    ///< By `return_`, from the function that is being walked.
  bool may_jump_ = false;         ///< By `break_` or `continue_`, in the loop that is being walked.
  bool may_have_thrown_ = false;  ///< A `throw_` guards the accesses after it.
  bool may_hold_lock_ = false;    ///< After a loop that waits, a plain update may be right.
};

}  // namespace kiln::detail
