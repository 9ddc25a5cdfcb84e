// Runs a program on the current device.
#pragma once

#include <cstring>

#include "codegen/random/tracer.hpp"
#include "support/testing.hpp"

namespace random_programs {

/// A program's arguments, one after another in one array of the device.
class DeviceBuffers {
 public:
  explicit DeviceBuffers(const Program& program) : program_(program) {
    constexpr std::size_t alignment = 256;
    std::vector<std::uint8_t> bytes;
    for (const Argument& argument : program.arguments) {
      bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
      starts_.push_back(bytes.size());
      with_type(argument.type, [&]<class T>() {
        for (const Number& number : argument.elements) {
          const T element = to_scalar<T>(number.value);
          bytes.resize(bytes.size() + sizeof(T));
          std::memcpy(&bytes[bytes.size() - sizeof(T)], &element, sizeof(T));
        }
        return Traced{};
      });
    }
    memory_ = kiln::to_device(bytes);
  }

  /// Empty if the program has no argument of this type, as is `vector`.
  template <class T>
  kiln::View<T, 2> matrix() {
    const auto [layout, data] = find<T>();
    if (layout == nullptr) return {data, {{0, 0}, {1, 1}}};
    return {data + layout->matrix_start,
            {{program_.rows, program_.columns}, {layout->row_stride, layout->column_stride}}};
  }

  template <class T>
  kiln::View<T> vector() {
    const auto [layout, data] = find<T>();
    if (layout == nullptr) return {data, {{0}, {1}}};
    return {data + layout->vector_start, {{program_.vector_size()}, {1}}};
  }

  std::vector<std::vector<Number>> read() const {
    const std::vector<std::uint8_t> bytes = kiln::to_host(memory_);
    std::vector<std::vector<Number>> all(starts_.size());
    for (std::size_t k = 0; k < all.size(); ++k) {
      with_type(program_.arguments[k].type, [&]<class T>() {
        while (all[k].size() < program_.arguments[k].elements.size()) {
          T element;
          std::memcpy(static_cast<void*>(&element), &bytes[starts_[k] + all[k].size() * sizeof(T)],
                      sizeof(T));
          using Plain = std::conditional_t<is_float(type_of<T>), double, T>;
          all[k].push_back({type_of<T>, static_cast<Exact>(static_cast<Plain>(element))});
        }
        return Traced{};
      });
    }
    return all;
  }

 private:
  template <class T>
  std::pair<const Argument*, T*> find() {
    for (std::size_t k = 0; k < starts_.size(); ++k) {
      if (program_.arguments[k].type == type_of<T>)
        return {&program_.arguments[k], reinterpret_cast<T*>(memory_.data() + starts_[k])};
    }
    return {nullptr, nullptr};
  }

  const Program& program_;
  std::vector<std::size_t> starts_;
  kiln::Array<std::uint8_t> memory_;
};

/// One list of parameters serves all programs. Only those that a program uses are printed.
template <class... T>
void launch(const Program& program, DeviceBuffers& buffers, std::tuple<T...>* /*list*/) {
  using kiln::Span, kiln::Var;
  const auto body = [&](Var<Index> row, Var<Index> column, Var<int> narrow, Var<Index> wide,
                        const Span<T, 2>&... matrices, const Span<T>&... vectors) {
    Tracer tracer(program, {borrow(const_cast<Span<T, 2>&>(matrices))...},
                  {borrow(const_cast<Span<T>&>(vectors))...});
    tracer.bind(own_row, borrow(row));
    tracer.bind(own_column, borrow(column));
    tracer.bind(int_argument, borrow(narrow));
    tracer.bind(wide_argument, borrow(wide));
    tracer.run(program.body);
  };
  const auto body_1d = [&](Var<Index> row, Var<int> narrow, Var<Index> wide,
                           const Span<T, 2>&... matrices, const Span<T>&... vectors) {
    body(row, 0, narrow, wide, matrices..., vectors...);
  };
  const auto kernel_body = [&](Var<int> narrow, Var<Index> wide, const Span<T, 2>&... matrices,
                               const Span<T>&... vectors) {
    body(0, 0, narrow, wide, matrices..., vectors...);
  };
  [&](auto... arguments) {
    if (program.form == Form::loop_1d)
      return kiln::parallel_for(program.rows, body_1d, arguments...);
    if (program.form == Form::loop_2d)
      return kiln::parallel_for({program.rows, program.columns}, body, arguments...);
    const bool sanitizes = program.mode == Mode::sanitized && !kiln::Device::current().is_gpu();
    kiln::kernel(kernel_body, {.debug = program.mode == Mode::debug,
                               .checks = program.has_checks(),
                               .sanitize = sanitizes,
                               .fma = false})({{program.grid[0], program.grid[1]},
                                               {program.block[0], program.block[1]},
                                               program.shared_bytes},
                                              arguments...);
  }(to_scalar<int>(program.int_value.value), to_scalar<Index>(program.wide_value.value),
    buffers.matrix<T>()..., buffers.vector<T>()...);
}

inline Outcome run_on_device(const Program& program) {
  // parallel_for takes no options.
  const testing::ScopedVariable checks("KILN_CHECKS", program.has_checks() ? "1" : "0");
  DeviceBuffers buffers(program);
  try {
    launch(program, buffers, static_cast<Scalars*>(nullptr));
    return {Raised::nothing, buffers.read()};
  } catch (const kiln::BoundsError&) {
    return {Raised::bounds_error};
  } catch (const kiln::DivisionError&) {
    return {Raised::division_error};
  } catch (const kiln::AssertionError&) {
    return {Raised::assertion_error};
  }
}

}  // namespace random_programs
