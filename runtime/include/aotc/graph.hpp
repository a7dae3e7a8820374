// Work that is checked once and run many times.
#pragma once

#include <memory>
#include <type_traits>

#include "aotc/status.hpp"

namespace aotc {

namespace detail {
struct GraphState;
struct ParamState;
}  // namespace detail

// A value that a graph reads anew on each run. Copies share it, and any thread may set it.
class AnyParam {
 public:
  AnyParam() = default;
  AnyParam(const void* value, size_t size);

  // Both move size() bytes.
  void set(const void* value) const;
  void get(void* value) const;
  size_t size() const;
  const std::shared_ptr<detail::ParamState>& state() const { return state_; }

 private:
  std::shared_ptr<detail::ParamState> state_;
};

// Passed to a kernel in place of a scalar of exactly this type. Runs that were already issued keep the old value.
template <class T> class Param {
 public:
  explicit Param(T value = T()) : any_(&value, sizeof value) {}
  Param(const Param&) = default;  // and no moves, so that none is ever empty
  Param& operator=(const Param&) = default;

  void set(T value) const { any_.set(&value); }
  T get() const {
    T value{};
    any_.get(&value);
    return value;
  }
  const AnyParam& any() const { return any_; }

 private:
  AnyParam any_;
};

// From Device::record() until end(), the launches, copies and fills of that thread go here and do not run.
// A graph keeps its tensors and kernels alive. Copies share it.
class Graph {
 public:
  Graph() = default;
  explicit Graph(std::shared_ptr<detail::GraphState> state) : state_(std::move(state)) {}

  Status end() const;
  // Returns at once, and takes effect in program order, as a launch does.
  Status run() const;

 private:
  std::shared_ptr<detail::GraphState> state_;
};

}  // namespace aotc
