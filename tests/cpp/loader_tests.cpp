// The typed loader and its views.
#include "cases.hpp"
#include "second.hpp"
#include "watch.hpp"

CASE(struct_views) {
  auto rows = dev.tensor<float, 2>({3, 6}, counting(18));
  auto moving = rows->as_struct<first::Moving>();
  CHECK(k.move(*moving->slice(0, {{}, {}, -2})));
  CHECK(k.drift(*moving->field(&first::Moving::v), *moving->field(&first::Moving::p)));
  CHECK(*rows->select(0, 0)->to_vector() == Floats{3, 5, 7, 6, 9, 12});
  CHECK(*rows->select(0, 1)->to_vector() == Floats{6, 7, 8, 15, 17, 19});
  CHECK(refused(dev.zeros<float, 2>({3, 5})->as_struct<first::Moving>().status(), aotc::Code::wrong_shape, "24 bytes"));
  CHECK(refused(dev.zeros<int, 2>({3, 6})->as_struct<first::Moving>().status(), aotc::Code::wrong_type, "'p'"));
}

CASE(strided_views) {
  const size_t rows = 3;
  auto base = dev.tensor<float, 2>({rows, 4}, counting(12).data());
  auto view = base->slice(0, {1})->slice(1, {{}, {}, 2})->T();
  CHECK(*view->to_vector() == Floats{4, 8, 6, 10});
  CHECK(*view->strides() == std::vector<int64_t>{2, 4} && *view->offset() == 4);
  CHECK(k.add(*view, 100.0f, *view));
  CHECK(base->select(0, 0)->fill(-1));
  CHECK(*base->reshape({-1})->to_vector() == Floats{-1, -1, -1, -1, 104, 5, 106, 7, 108, 9, 110, 11});
  CHECK(view->copy_from(*base->as_strided({2}, {2}, 5)->unsqueeze(1)->expand({2, 2})));
  CHECK(view->as_strided_({1, 8}, {0, 1}, 4));
  CHECK(*view->permute({1, 0})->to_vector() == Floats{5, 5, 7, 7, 5, 9, 7, 11});
  CHECK(refused(view->as_strided_({1, 9}, {0, 1}, 4), aotc::Code::out_of_bounds, "outside its storage"));
}

CASE(values) {
  auto out = dev.zeros<float, 1>({4});
  const first::Mixed mixed = {1, {2, 3}, true, {4, 5, 6}};
  CHECK(k.values(mixed, {{{1, 2, 3}, {4, 5, 6}}}, 1.5f, 4294967295u, *out));
  CHECK(*out->to_vector() == Floats{22, 654, 1.5f, 255});
  CHECK(refused(k.values(mixed, {}, 0.0f, -1, *out), aotc::Code::wrong_type, "'u'"));
  CHECK(refused(k.values(mixed, {}, 0.0f, 1ll << 32, *out), aotc::Code::wrong_type, "uint32"));
}

CASE(map_and_gradients) {
  auto x = *dev.tensor<float, 2>({2, 1}, Floats{1, 2}), dx = *dev.zeros<float, 2>({2, 1});
  auto y = *dev.tensor<float, 1>({3}, Floats{1, 10, 100});
  auto out = *dev.zeros<float, 2>({2, 3}), tangent = *dev.zeros<float, 2>({2, 3});
  auto da = *dev.zeros<float, 0>({});
  CHECK(k.product(2.0f, x, y, out));
  CHECK(*out.to_vector() == Floats{2, 20, 200, 4, 40, 400});
  CHECK(tangent.fill(1));
  CHECK(k.product_bwd({2.0f, da}, {x, dx}, y, {out, tangent}));
  CHECK(*da.to_vector() == Floats{333} && *dx.to_vector() == Floats{222, 222});
  CHECK(k.product_jvp(3.0f, x, {y, y}, {out, tangent}));
  CHECK(*tangent.to_vector() == Floats{3, 30, 300, 6, 60, 600});
  CHECK(refused(k.product(2.0f, *x.T(), y, out), aotc::Code::wrong_shape, "'y'"));
}

CASE(a_backward_kernel_writes_only_gradients) {
  const auto x = *dev.tensor<float, 1>({2}, Floats{1, 3}), dx = *dev.zeros<float, 1>({2});
  const auto y = *dev.zeros<float, 1>({4}), dy = *dev.tensor<float, 1>({4}, Floats{1, 1, 1, 1});
  CHECK(k.clip_bwd({x, dx}, {y, dy}, {y, dy}));
  CHECK(*dx.to_vector() == Floats{4, 6});
  CHECK(*x.to_vector() == Floats{1, 3} && *dy.to_vector() == Floats{1, 1, 1, 1});
}

CASE(a_loop_past_its_bound) {
  auto x = *dev.tensor<float, 1>({1}, Floats{2}), dx = *dev.zeros<float, 1>({1});
  CHECK(k.power_bwd({x, dx}, 3, {x, x}));
  CHECK(*dx.to_vector() == Floats{24});
  CHECK(k.power_bwd({x, dx}, 4, {x, x}));
  CHECK(refused(dev.sync(), aotc::Code::kernel_fault, "MaxIters"));
}

CASE(existing_entry_point) {
  auto data = *dev.tensor<float, 1>({6}, counting(6));
  CHECK(k.existing(*data.slice(0, {1}), 10.0f, {2}));
  CHECK(*data.to_vector() == Floats{0, 10, 20, 30, 40, 5});
}

CASE(half_round_trips) {
  for (uint16_t bits = 0; bits <= 0x7c00; ++bits) {
    aotc::half value;
    value.bits = bits;
    CHECK(aotc::half(float(value)).bits == bits && aotc::half(-float(value)).bits == (bits | 0x8000));
  }
  CHECK(aotc::half(2049.0f) == 2048.0f && aotc::half(2051.0f) == 2052.0f && aotc::half(65519.0f) == 65504.0f);
}

CASE(variants) {
  auto whole = dev.tensor<int, 2>({1, 2}, std::vector{1, 2});
  CHECK(k.add(*whole, 5, *whole));
  CHECK(*whole->to_vector() == std::vector{6, 7});
  auto x = dev.tensor<float, 1>({2}, Floats{-2, 3});
  CHECK(k.activate<first::Option::Square, 3>(*x));
  CHECK(k.activate<first::Option::Relu, 1>(*x));
  CHECK(*x->to_vector() == Floats{12, 27});
}

CASE(misuse_is_a_status) {
  auto a = dev.zeros<float, 2>({2, 2}), b = dev.zeros<float, 2>({2, 3});
  CHECK(
      refused(k.add(*a, 1.0f, *b), aotc::Code::wrong_shape, "add (T=float): argument 'y': dimension 1 must be W = 2"));
  CHECK(refused(k.add(*a->T(), 1.0f, *a), aotc::Code::overlap, "'x'"));
  CHECK(refused(k.add(*a->transpose(0, 5), 1.0f, *a), aotc::Code::invalid_argument, "empty handle"));
  CHECK(refused(first::Kernels().add(*a, 1.0f, *a), aotc::Code::invalid_argument, "empty handle"));
  CHECK(refused(k.copy({}, {}), aotc::Code::invalid_argument, "empty handle"));
  CHECK(refused(dev.tensor<float, 1>({3}, Floats{1}).status(), aotc::Code::wrong_shape, "12 bytes"));
  CHECK(refused(aotc::Device().zeros<float, 1>({1}).status(), aotc::Code::invalid_argument, "empty handle"));
  CHECK(refused(aotc::Tensor<float, 1>().to_vector().status(), aotc::Code::invalid_argument, "empty handle"));
}

CASE(textures) {
  auto out = dev.texture<2>({1, 2}, aotc::Format::r32f);
  CHECK(k.multiply({{*dev.tensor<float, 1>({2}, Floats{1, 2}), *dev.tensor<float, 1>({2}, Floats{3, 4})}, 1, *out}));
  CHECK(*out->to_vector<float>() == Floats{3, 8});

  const uint8_t texel[] = {0, 51, 255, 255};
  auto bytes = dev.texture<2>({1, 2}, aotc::Format::rgba8), halves = dev.texture<2>({1, 2}, aotc::Format::rgba16f);
  CHECK(bytes->copy_from(texel, 4, {0, 1}, {1, 1}));
  CHECK(k.copy(*bytes, *halves));
  CHECK(k.copy(*halves, *bytes));
  CHECK(*bytes->to_vector<uint8_t>() == std::vector<uint8_t>{0, 0, 0, 0, 0, 51, 255, 255});
  CHECK(refused(k.copy(*bytes, *out), aotc::Code::no_variant, "rgba16f"));
  CHECK(refused(bytes->to_vector<float>().status(), aotc::Code::wrong_type, "uint8"));
  CHECK(refused(dev.texture<2>({1, dev.limits().texture_2d + 1}, aotc::Format::r8).status(), aotc::Code::unsupported,
                "texture_2d"));
}

CASE(texture_tensors) {
  auto x = dev.texture_tensor(*dev.tensor<float, 2>({2, 3}, counting(6)));
  auto y = dev.texture_tensor<float, 2>({3, 2}, 0);
  CHECK(k.twice(*x->transpose(0, 1), *y));
  CHECK(*y->to_vector() == Floats{0, 6, 2, 8, 4, 10});
  CHECK(*y->permute({1, 0})->to_tensor()->to_vector() == Floats{0, 2, 4, 6, 8, 10});
}

CASE(two_bundles_and_awkward_names) {
  const second::Moving host[] = {{{1, 2, 3}, {1, 1, 1}}};
  auto moving = dev.tensor<second::Moving, 1>({1}, host);
  CHECK(second::load(dev)->move(*moving));
  CHECK(moving->to_vector()->at(0).p[2] == 4);
  auto out = dev.zeros<int, 0>({});
  CHECK(k.prepare_({*out, {0, 0, 1}}, 10, 100, 1000, 10000));
  CHECK(out->to_vector()->at(0) == 11211 && k.supports("class"));
}

CASE(vector_elements_and_bools) {
  const std::array<float, 3> points[] = {{1, 2, 3}, {4, 5, 6}};
  auto p = dev.tensor<std::array<float, 3>, 1>({2}, points);
  CHECK(k.drift(*p, *p));
  CHECK(*p->to_vector() == Floats{2, 4, 6, 8, 10, 12});
  auto flags = dev.zeros<bool, 1>({3});
  CHECK(flags->slice(0, {1, 2})->fill(true));
  CHECK(*flags->to_vector() == std::vector{false, true, false});
}

CASE(foreign_memory) {
  auto x = dev.tensor<float, 2>({1, 4}, counting(4));
  const auto owner = std::make_shared<int>();
  auto borrowed = dev.borrow({aotc::device_address(x->view()), owner}, x->slice(1, {1, 3})->view().layout());
  if (!dev.is_cuda()) return CHECK(!borrowed.ok() && refused(dev.set_stream(nullptr), aotc::Code::unsupported, "CUDA"));
  CHECK(k.add(*x->slice(1, {1, 3}), 10.0f, aotc::Tensor<float, 2>(*borrowed)));
  CHECK(refused(k.add(*x->slice(1, {0, 2}), 1.0f, aotc::Tensor<float, 2>(*borrowed)), aotc::Code::overlap, "'x'"));
  CHECK(*dev.borrow<std::array<float, 2>, 1>({aotc::device_address(x->view()) + 4, nullptr}, {1})->to_vector() ==
        Floats{11, 12});
  *borrowed = {};
  CHECK(*x->to_vector() == Floats{0, 11, 12, 3} && owner.use_count() == 1);
}

CASE(a_steady_launch_allocates_nothing) {
  auto x = dev.zeros<float, 2>({8, 64});
  auto big = dev.zeros<float, 4>({2, 1, 1, 1});
  auto one = big->slice(0, {0, 1}), other = big->slice(0, {1, 2});
  long counted = -1;
  for (int frame = 0; frame < 3; ++frame) {
    const long before = watch::heap_allocations();
    for (int i = 0; i < 200; ++i) {
      CHECK(k.add(*x->slice(0, {i % 4, i % 4 + 1}), 1.0f, *x->slice(0, {4 + i % 3, 5 + i % 3})));
      CHECK(k.four(*one, *one, *one, *other));
    }
    counted = watch::heap_allocations() - before;
    CHECK(dev.sync());
  }
  CHECK(counted == 0);
}
