// Says a program in kiln's language, while a kernel is traced.
#pragma once

#include "codegen/random/traced_values.hpp"

namespace random_programs {

class Tracer {
  template <class T>
  using Var = kiln::Var<T>;

 public:
  /// A span for each type.
  using Spans = std::array<Traced, type_count>;

  Tracer(const Program& program, Spans matrices, Spans vectors)
      : matrices_(std::move(matrices)),
        vectors_(std::move(vectors)),
        names_(std::size_t(program.slots)) {}

  void bind(int slot, Traced named) {
    named.is_lvalue = true;
    names_[static_cast<std::size_t>(slot)] = std::move(named);
  }

  void run(const Node& node) {
    const Nodes& parts = node.parts;
    switch (node.kind) {
      case Kind::block:
        for (const Node& part : parts) run(part);
        return;
      case Kind::declare:
      case Kind::declare_named: return bind(node.number, declare(node));
      case Kind::refer: return bind(node.number, value(parts[0]));
      case Kind::declare_span:
      case Kind::declare_named_span: return bind(node.number, declare_span(node));
      case Kind::assign:
      case Kind::update: {
        const Traced right = rvalue(value(parts[0]));
        node.kind == Kind::assign ? assign(value(parts[1]), right)
                                  : update(node.op, value(parts[1]), right);
        return;
      }
      case Kind::swap:
      case Kind::swap_spans:
      case Kind::assign_span: return exchange(node);
      case Kind::assertion: return kiln::assert_(truth(parts[0]), "it is random");
      case Kind::branch: return branch(parts);
      case Kind::count: return count(node);
      case Kind::loop: return kiln::while_([&] { return truth(parts[0]); }, Body{*this, parts[1]});
      case Kind::break_loop: return kiln::break_();
      case Kind::continue_loop: return kiln::continue_();
      case Kind::leave:
        return parts.empty() ? kiln::return_() : kiln::return_(value_as<std::uint64_t>(parts[0]));
      default: return kiln::syncthreads();
    }
  }

 private:
  struct Body {
    void operator()() const { tracer.run(block); }
    Tracer& tracer;
    const Node& block;
  };

  const Traced& name(int slot) const {
    const Traced& found = names_[static_cast<std::size_t>(slot)];
    if (!found.object) throw std::logic_error("a name is used before it is declared");
    return found;
  }

  template <class T>
  Var<T> value_as(const Node& node) {
    return std::move(cast(value(node), type_of<T>).template var<T>());
  }

  Var<bool> truth(const Node& node) { return value_as<bool>(node); }
  Var<Index> index(const Node& node) { return value_as<Index>(node); }

  Traced value(const Node& node) {
    const Traced result = untyped_value(node);
    if (result.type != node.type)
      throw std::logic_error("an operator has another type than in C++");
    return result;
  }

  Traced untyped_value(const Node& node) {
    const Nodes& parts = node.parts;
    switch (node.kind) {
      case Kind::variable: return name(node.number);
      case Kind::position: return position(node.number);
      case Kind::unary: return apply(node.op, value(parts[0]));
      case Kind::binary: {
        const Traced left = value(parts[0]);
        return apply(node.op, left, value(parts[1]));
      }
      case Kind::both: return own(new auto(truth(parts[0]) && truth(parts[1])));
      case Kind::either: return own(new auto(truth(parts[0]) || truth(parts[1])));
      case Kind::convert: return cast(value(parts[0]), node.type);
      case Kind::bits: return bits(value(parts[0]), node.type);
      case Kind::size: {
        const Traced whole = span(parts[0]);
        return with_type(whole.type,
                         [&]<class T>() { return own(new auto(whole.span<T>().size())); });
      }
      case Kind::atomic_xor: {
        Var<int> bits = value_as<int>(parts[0]);
        return own(
            new auto(kiln::atomic_xor(cell<int>(parts[1], parts[2], false), std::move(bits))));
      }
      case Kind::kept_during: {
        const Traced early = rvalue(value(parts[0]));
        run(parts[1]);
        return early;
      }
      case Kind::call: return call(node);
      default: return with_type(node.type, [&]<class T>() { return typed_value<T>(node); });
    }
  }

  template <class T>
  Traced typed_value(const Node& node) {
    const Nodes& parts = node.parts;
    switch (node.kind) {
      case Kind::element: {
        Var<Index> at = index(parts[0]);
        return borrow(span(parts[1]).span<T>()[std::move(at)]);
      }
      case Kind::cell:
      case Kind::transposed_cell:
        return borrow(cell<T>(parts[0], parts[1], node.kind != Kind::cell));
      case Kind::increment:
        if constexpr (!std::is_same_v<T, bool>) return own(new auto(value(parts[0]).var<T>()++));
        throw std::logic_error("a bool has no ++");
      case Kind::clamp:
        return own(new auto(
            kiln::clamp(value_as<T>(parts[0]), value_as<T>(parts[1]), value_as<T>(parts[2]))));
      case Kind::select: {
        Var<bool> test = truth(parts[0]);
        const Traced a = value(parts[1]);
        const Traced b = rvalue(value(parts[2]));
        if (a.is_lvalue)
          return own(new auto(kiln::select(std::move(test), a.var<T>(), std::move(b.var<T>()))));
        return own(
            new auto(kiln::select(std::move(test), std::move(a.var<T>()), std::move(b.var<T>()))));
      }
      case Kind::select_lambdas: {
        const auto arm = [&](std::size_t k) { return [&, k] { return value_as<T>(parts[k]); }; };
        return own(new auto(kiln::select(truth(parts[0]), arm(1), arm(2))));
      }
      default: return own(new Var<T>(to_scalar<T>(node.value)));
    }
  }

  template <class T>
  Var<T>& cell(const Node& row, const Node& column, bool is_transposed) {
    const auto& matrix = matrices_[static_cast<std::size_t>(type_of<T>)].template span<T, 2>();
    Var<Index> i = index(row);
    Var<Index> j = index(column);
    return is_transposed ? matrix.transpose()(std::move(j), std::move(i))
                         : matrix(std::move(i), std::move(j));
  }

  static Traced position(int which) {
    switch (which) {
      case thread_x: return own(new Var<int>(kiln::thread_idx().x));
      case thread_y: return own(new Var<int>(kiln::thread_idx().y));
      case block_x: return own(new Var<int>(kiln::block_idx().x));
      case block_y: return own(new Var<int>(kiln::block_idx().y));
      case threads_x: return own(new Var<int>(kiln::block_dim().x));
      case threads_y: return own(new Var<int>(kiln::block_dim().y));
      case blocks_x: return own(new Var<int>(kiln::grid_dim().x));
      case global_x: return own(new auto(kiln::global_id(0)));
      case global_y: return own(new auto(kiln::global_id(1)));
      default: return own(new auto(kiln::global_size(0)));
    }
  }

  Traced call(const Node& node) {
    const auto body = [&](Var<int>& lent, Var<Index> given, kiln::Span<int> items) {
      bind(node.number, borrow(lent));
      bind(node.number + 1, borrow(given));
      bind(node.number + 2, borrow(items));
      run(node.parts[3]);
      return value_as<std::uint64_t>(node.parts[4]);
    };
    const Traced lent = value(node.parts[0]);
    Var<Index> given = index(node.parts[1]);
    const Traced items = span(node.parts[2]);
    return own(new auto(
        kiln::device_function(body)(lent.var<int>(), std::move(given), items.span<int>())));
  }

  Traced span(const Node& node) {
    if (node.kind == Kind::span_variable) return name(node.number);
    if (node.kind == Kind::vector) return vectors_[static_cast<std::size_t>(node.type)];
    std::vector<Traced> numbers;
    Traced whole;
    for (const Node& part : node.parts) {
      if (part.is_value()) numbers.push_back(cast(value(part), Type::i64));
      if (part.is_span()) whole = span(part);
    }
    const auto number = [&](std::size_t k) -> Var<Index> {
      return std::move(numbers[k].var<Index>());
    };
    return with_type(node.type, [&]<class T>() {
      switch (node.kind) {
        case Kind::row:
          return own(new auto(matrices_[std::size_t(node.type)].span<T, 2>()[number(0)]));
        case Kind::every_other:
          return own(new auto(whole.span<T>().reshape(-1, 2).transpose()[number(0)]));
        case Kind::local: return own(new auto(kiln::local<T>(node.number)));
        case Kind::shared: return own(new auto(kiln::shared<T>(node.number)));
        case Kind::dynamic_shared: return own(new auto(kiln::dynamic_shared<T>()));
        default: break;
      }
      if (numbers.size() == 1)
        return own(new auto(whole.span<T>().slice(kiln::none, kiln::none, number(0))));
      if (numbers.size() == 2)
        return own(new auto(whole.span<T>().slice(number(1), kiln::none, number(0))));
      return own(new auto(whole.span<T>().slice(number(1), number(2), number(0))));
    });
  }

  /// Some are names that the printed source uses for other things.
  static const char* awkward_name(int slot) {
    constexpr std::array names{"v1", "i0", "max", "int", "x", "x", "arg0", "min"};
    return names[static_cast<std::size_t>(slot) % names.size()];
  }

  Traced declare(const Node& node) {
    const Traced initial = rvalue(value(node.parts[0]));
    if (node.kind == Kind::declare) return initial;
    return with_type(initial.type, [&]<class T>() {
      return own(new auto(kiln::named(awkward_name(node.number), std::move(initial.var<T>()))));
    });
  }

  Traced declare_span(const Node& node) {
    const Traced initial = span(node.parts[0]);
    return with_type(initial.type, [&]<class T>() {
      if (node.kind == Kind::declare_span)
        return initial.is_lvalue ? own(new auto(initial.span<T>())) : initial;
      return own(new auto(kiln::named(awkward_name(node.number), initial.span<T>())));
    });
  }

  void exchange(const Node& node) {
    const auto side = [&](const Node& part) { return part.is_span() ? span(part) : value(part); };
    const Traced a = side(node.parts[0]);
    const Traced b = side(node.parts[1]);
    with_type(a.type, [&]<class T>() {
      if (node.kind == Kind::swap) std::swap(a.var<T>(), b.var<T>());
      if (node.kind == Kind::swap_spans) std::swap(a.span<T>(), b.span<T>());
      if (node.kind == Kind::assign_span) b.span<T>() = a.span<T>();
      return Traced{};
    });
  }

  void branch(const Nodes& parts) {
    Body first{*this, parts[1]};
    // A chain whose later condition has effects must be one C++ expression.
    auto last =
        parts.size() < 4
            ? kiln::if_(truth(parts[0]), first)
            : kiln::if_(truth(parts[0]), first).else_if_(truth(parts[2]), Body{*this, parts[3]});
    if (parts.size() % 2 == 1) last.else_(Body{*this, parts.back()});
  }

  void count(const Node& node) {
    with_type(node.parts[0].type, [&]<class T>() {
      if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
        Var<T> start = value_as<T>(node.parts[0]);
        Var<T> stop = value_as<T>(node.parts[1]);
        for (auto counter : kiln::range(std::move(start), std::move(stop), index(node.parts[2]))) {
          bind(node.number, borrow(counter));
          run(node.parts[3]);
        }
      }
      return Traced{};
    });
  }

  Spans matrices_, vectors_;
  std::vector<Traced> names_;
};

}  // namespace random_programs
