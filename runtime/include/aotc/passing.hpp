// The types that generated loaders take their arguments as.
#pragma once

#include "aotc/graph.hpp"
#include "aotc/tensor.hpp"

namespace aotc {

// A float or a bool, or a Param of one.
template <class T> class Value {
 public:
  constexpr Value() = default;
  template <class Given, class = std::enable_if_t<std::is_convertible_v<Given, T>>>
  constexpr Value(Given value) : value_(T(value)) {}
  Value(const Param<T>& param) : value_(param.get()), param_(&param.any()) {}

  const void* pointer() const { return &value_; }
  const AnyParam* param() const { return param_; }

 private:
  T value_{};
  const AnyParam* param_ = nullptr;
};

// An integer, or a Param of one. A fraction does not compile, and a number that does not fit fails the launch.
template <class T> class Integer {
 public:
  template <class I, class = std::enable_if_t<std::is_integral_v<I> || std::is_enum_v<I>>>
  constexpr Integer(I number) : value_(T(number)), fits_(I(value_) == number && (value_ > T()) == (number > I())) {}
  Integer(const Param<T>& param) : value_(param.get()), fits_(true), param_(&param.any()) {}

  const void* pointer() const { return fits_ ? &value_ : nullptr; }
  const AnyParam* param() const { return param_; }

 private:
  T value_;
  bool fits_;
  const AnyParam* param_ = nullptr;
};

// A tensor of any rank: a mapped argument, a TensorView or a buffer. `void` stands for any element type.
template <class E> class AnyRank {
  template <class Given>
  static constexpr bool takes =
      (std::is_const_v<E> || !std::is_const_v<Given>) && (std::is_void_v<E> || std::is_same_v<const E, const Given>);

 public:
  AnyRank() = default;
  template <class Given, int N, class = std::enable_if_t<takes<Given>>>
  AnyRank(const Tensor<Given, N>& tensor) : view_(tensor.view()) {}

  const View& view() const { return view_; }

 private:
  View view_;
};

// What `_bwd` and `_jvp` take for a differentiable argument: {primal, gradient}, or the primal
// alone where no gradient is wanted.
template <class Primal, class Gradient> struct WithGradient {
  WithGradient() = default;
  template <class Given, class = std::enable_if_t<std::is_convertible_v<const Given&, Primal>>>
  WithGradient(const Given& value) : primal(value) {}
  WithGradient(Primal value, Gradient its_gradient) : primal(std::move(value)), gradient(std::move(its_gradient)) {}

  const void* gradient_pointer() const { return gradient ? &gradient->view() : nullptr; }

  Primal primal{};
  std::optional<Gradient> gradient;
};

// The workgroups of an entry point whose spec leaves them to the caller.
struct Groups {
  int64_t x = 1, y = 1, z = 1;
};

// Compares template arguments, which may be numbers of any type or cases of a bundle's Option.
template <auto A, auto B>
inline constexpr bool is = std::is_enum_v<decltype(A)> == std::is_enum_v<decltype(B)> && int64_t(A) == int64_t(B);

}  // namespace aotc
