// Operations whose text is known only while tracing.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <kiln/ast/builder/builder.hpp>

namespace kiln::detail {

struct CustomOperation {
  std::string spelling{};
  std::string snippet_name{};
  std::string cuda{};
  std::string cpu{};
  Snippet snippet{};
  Operation operation{};
  CustomOperation* next = nullptr;
};

/// A program and its copies share one of these.
struct CustomOperations {
  CustomOperations() = default;
  CustomOperations(const CustomOperations&) = delete;
  CustomOperations& operator=(const CustomOperations&) = delete;
  ~CustomOperations() {
    while (first != nullptr) delete std::exchange(first, first->next);
  }

  CustomOperation* first = nullptr;
};

/// Gives the current program an operation that is `base` with the text of `custom`.
inline const Operation* add_custom_operation(const Operation& base, CustomOperation custom) {
  std::shared_ptr<void>& owner = Trace::current().program().custom_operations;
  if (!owner) owner = std::make_shared<CustomOperations>();
  CustomOperation*& first = static_cast<CustomOperations*>(owner.get())->first;
  custom.next = first;
  first = new CustomOperation(std::move(custom));

  first->operation = base;
  first->operation.spelling = first->spelling;
  if (!first->snippet_name.empty()) {
    first->snippet = {{first->snippet_name}, {first->cuda}, {first->cpu}, {base.needs}};
    first->operation.needs = &first->snippet;
  }
  return &first->operation;
}

}  // namespace kiln::detail
