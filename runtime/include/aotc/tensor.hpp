// Views with their element type, rank and access in the C++ type.
#pragma once

#include "aotc/view.hpp"

namespace aotc {

template <class T, int N> class Tensor;

// A tensor of vectors, matrices or arrays is a tensor of their scalars with more dimensions.
template <class T, int N> using TensorOf = Tensor<typename Element<T>::Base, N + Element<T>::rank>;

template <int N> using Shape = std::array<int64_t, size_t(N)>;

namespace detail {

// A braced list whose length is deduced, and whose items may be any mix of integer types.
struct Index {
  template <class I, class = std::enable_if_t<std::is_integral_v<I>>>
  constexpr Index(I number) : value(int64_t(number)) {}
  int64_t value;
};
template <int N> struct Indices : Shape<N> {
  template <class... I, class = std::enable_if_t<sizeof...(I) == N && (std::is_integral_v<I> && ...)>>
  constexpr Indices(I... numbers) : Shape<N>{int64_t(numbers)...} {}
  constexpr Indices(const Shape<N>& shape) : Shape<N>(shape) {}
};
template <size_t N> Shape<int(N)> to_shape(const Index (&list)[N]) {
  Shape<int(N)> shape;
  for (size_t i = 0; i < N; ++i) shape[i] = list[i].value;
  return shape;
}

template <class T> inline constexpr const DType& base_dtype = dtype_of<typename Element<T>::Base>;

// With the dimensions of an element after the tensor's own.
template <class T, int N> Shape<N + Element<T>::rank> full_shape(const Shape<N>& outer) {
  Shape<N + Element<T>::rank> shape{};
  int64_t* next = shape.data();
  for (int64_t size : outer) *next++ = size;
  Element<T>::write_dims(next);
  return shape;
}

template <class Typed, class Untyped> Result<Typed> typed(Result<Untyped> result) {
  if (!result) return result.status();
  return Typed(*std::move(result));
}

template <class T, class Source> Result<std::vector<T>> to_vector(const Source& source, int64_t count) {
  // vector<bool> has no data(), and no other element type needs the second copy.
  if constexpr (std::is_same_v<T, bool>) {
    auto bytes = to_vector<uint8_t>(source, count);
    if (!bytes) return bytes.status();
    return std::vector<bool>(bytes->begin(), bytes->end());
  } else {
    std::vector<T> host(static_cast<size_t>(count));
    if (Status status = source.read(host.data(), host.size() * sizeof(T)); !status.ok()) return status;
    return host;
  }
}

// The view operations, giving tensors with the access of T. View documents each.
template <class E, int N, class Base> class TensorViews : public Base {
  template <class U> using SameAccess = std::conditional_t<std::is_const_v<E>, const U, U>;

 public:
  using Base::Base;

  Result<Tensor<E, N>> slice(int dim, Slice range) const { return as<E, N>(this->view().slice(dim, range)); }
  Result<Tensor<E, N>> transpose(int a, int b) const { return as<E, N>(this->view().transpose(a, b)); }
  Result<Tensor<E, N>> permute(const Indices<N>& order) const { return as<E, N>(this->view().permute(order)); }
  Result<Tensor<E, N>> T() const {
    Shape<N> order{};
    int64_t next = N;
    for (int64_t& dim : order) dim = --next;
    return permute(order);
  }
  auto select(int dim, int64_t index) const { return as<E, N - 1>(this->view().select(dim, index)); }
  auto unsqueeze(int dim) const { return as<E, N + 1>(this->view().unsqueeze(dim)); }
  template <size_t M> auto expand(const Index (&shape)[M]) const {
    return as<E, M>(this->view().expand(to_shape(shape)));
  }
  template <size_t M> auto reshape(const Index (&shape)[M]) const {
    return as<E, M>(this->view().reshape(to_shape(shape)));
  }
  template <size_t M> auto as_strided(const Index (&shape)[M], const Index (&strides)[M], int64_t offset) const {
    return as<E, M>(this->view().as_strided(to_shape(shape), to_shape(strides), offset));
  }
  template <class S> auto as_struct() const { return as<SameAccess<S>, N - 1>(this->view().as_struct(dtype_of<S>)); }

  // particles.field(&sim::Particle::pos) is a Tensor<float, 2>.
  template <class F, class S> auto field(F S::* member) const {
    static_assert(std::is_same_v<const S, const E>, "the field belongs to another struct");
    static const S probe{};
    const auto offset = reinterpret_cast<const char*>(&(probe.*member)) - reinterpret_cast<const char*>(&probe);
    const char* name = "";
    for (const Field& candidate : dtype_of<S>.fields)
      if (candidate.offset == offset) name = candidate.name;
    return as<SameAccess<typename Element<F>::Base>, N + Element<F>::rank>(this->view().field(name));
  }

 private:
  template <class U, int M> static Result<Tensor<U, M>> as(Result<View> view) {
    return typed<Tensor<U, M>>(std::move(view));
  }
};

template <class E, int N> class TensorData {
  static_assert(N >= 0 && N <= kMaxRank, "the rank is out of range");

 public:
  TensorData() = default;
  // The view's dtype and rank are checked again at each launch and copy.
  explicit TensorData(View view) : view_(std::move(view)) {}

  const View& view() const { return view_; }
  Shape<N> shape() const {
    Shape<N> shape{};
    const int64_t* next = view_.layout().shape;
    for (int64_t& size : shape) size = *next++;
    return shape;
  }
  int64_t size() const { return view_.layout().count(); }
  Result<std::vector<int64_t>> strides() const { return view_.strides(); }
  Result<int64_t> offset() const { return view_.offset(); }

  Status as_strided_(const Indices<N>& shape, const Indices<N>& strides, int64_t offset) {
    auto view = view_.as_strided(shape, strides, offset);
    if (view) view_ = *view;
    return view.status();
  }

  // Both wait for the launches that use this tensor.
  Status copy_to(E* host, size_t count) const { return view_.read(host, count * sizeof(E)); }
  Result<std::vector<E>> to_vector() const { return detail::to_vector<E>(view_, size()); }
  Result<bool> is_ready() const { return view_.is_ready(); }

 protected:
  template <class Pointer> Result<Pointer> map_as() const {
    auto first = view_.map();
    return first ? Result<Pointer>(static_cast<Pointer>(*first)) : first.status();
  }

 private:
  View view_;
};

}  // namespace detail

// Read-only: what a kernel's `Tensor<T, N>` takes.
template <class E, int N> class Tensor<const E, N> : public detail::TensorViews<const E, N, detail::TensorData<E, N>> {
 public:
  using detail::TensorViews<const E, N, detail::TensorData<E, N>>::TensorViews;

  Result<const E*> map() const { return this->template map_as<const E*>(); }
};

// Writable, and usable wherever a read-only tensor is.
template <class E, int N> class Tensor : public detail::TensorViews<E, N, Tensor<const E, N>> {
 public:
  using detail::TensorViews<E, N, Tensor<const E, N>>::TensorViews;

  Result<E*> map() const { return this->template map_as<E*>(); }
  Status fill(const E& value) const { return this->view().fill(&value); }
  Status copy_from(const Tensor<const E, N>& source) const { return this->view().copy_from(source.view()); }
  Status copy_from(Span<E> host) const { return this->view().write(host.begin(), host.size() * sizeof(E)); }
};

}  // namespace aotc
