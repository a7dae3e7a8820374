// Fuzzes the view arithmetic against 128-bit sums and brute force.
#include <algorithm>

#include "fuzz.hpp"
#include "layout.hpp"

namespace {

using aotc::Layout;
using aotc::View;
using aotc::detail::Overlap;
using Numbers = std::vector<int64_t>;

constexpr int64_t kStorageBytes = 96, kMostListed = 64;

// Of each element, in row-major order.
Numbers offsets_of(const Layout& layout) {
  Numbers offsets;
  for (int64_t element = 0; element < layout.count(); ++element) {
    Wide offset = layout.offset;
    for (int64_t d = layout.rank - 1, rest = element; d >= 0; rest /= layout.shape[d--])
      offset += Wide(rest % layout.shape[d]) * layout.strides[d];
    offsets.push_back(int64_t(offset));
  }
  return offsets;
}

bool lies_within(const Layout& layout, int64_t size) {
  Wide begin = layout.offset, end = begin + layout.dtype->size;
  for (int d = 0; d < layout.rank; ++d) {
    if (layout.shape[d] <= 0) return layout.shape[d] == 0;
    const Wide reach = Wide(layout.shape[d] - 1) * layout.strides[d];
    (reach < 0 ? begin : end) += reach;
  }
  return begin >= 0 && end <= size;
}

Layout any_layout(Fuzz& fuzz) {
  Layout layout{aotc::dtypes::scalars[fuzz.below(12)], int(fuzz.below(4)), fuzz.perhaps_extreme(fuzz.below(64))};
  for (int d = 0; d < layout.rank; ++d) {
    layout.shape[d] = fuzz.perhaps_extreme(fuzz.one_in(12) ? 0 : 1 + fuzz.below(4));
    layout.strides[d] = fuzz.perhaps_extreme(fuzz.near_zero(16));
  }
  return layout;
}

// The offsets of Python's slice of a line, found by walking it.
Numbers sliced(const Numbers& line, int64_t start, int64_t stop, int64_t step) {
  const Wide size = Wide(line.size());
  auto resolve = [&](Wide at) { return std::clamp<Wide>(at < 0 ? at + size : at, -(step < 0), size - (step < 0)); };
  Numbers taken;
  for (Wide at = resolve(start); step > 0 ? at < resolve(stop) : at > resolve(stop); at += step)
    taken.push_back(line[size_t(at)]);
  return taken;
}

aotc::Result<View> any_view_of(const View& view, Fuzz& fuzz) {
  auto number = [&](int64_t most) { return fuzz.perhaps_extreme(fuzz.near_zero(most)); };
  auto dim = [&] { return int(number(3)); };
  auto numbers = [&](size_t count, int64_t least) {
    Numbers list(count);
    for (int64_t& each : list) each = fuzz.perhaps_extreme(least + fuzz.below(5 - least));
    return list;
  };
  const Layout& layout = view.layout();
  const auto rank = size_t(fuzz.one_in(30) ? fuzz.below(15) : fuzz.below(4));
  const bool is_small = layout.count() <= kMostListed;
  switch (fuzz.below(9)) {
    case 0: {
      const int64_t start = number(5), stop = number(5), step = number(3);
      const auto made = view.slice(dim(), {start, stop, step});
      if (made && is_small && layout.rank == 1)
        CHECK(offsets_of(made->layout()) == sliced(offsets_of(layout), start, stop, step));
      return made;
    }
    case 1: return view.select(dim(), number(3));
    case 2: return view.transpose(dim(), dim());
    case 3: return view.permute(numbers(rank, -2));
    case 4: return view.expand(numbers(rank, -1));
    case 5: return view.as_strided(numbers(rank, 0), numbers(rank, -4), number(9));
    case 6: {
      if (layout.dtype->scalar == aotc::Scalar::none) return view.field(fuzz.one_in(2) ? "p" : "v");
      return view.as_struct(aotc::dtype_of<first::Moving>);
    }
    default: {
      const auto made = fuzz.one_in(4) ? view.unsqueeze(dim()) : view.reshape(numbers(rank, -1));
      if (made && is_small) CHECK(offsets_of(made->layout()) == offsets_of(layout));
      return made;
    }
  }
}

Overlap brute_force(const Layout& a, const Layout& b, bool is_itself) {
  const Numbers first = offsets_of(a), second = offsets_of(b);
  for (size_t i = 0; i < first.size(); ++i)
    for (size_t j = is_itself ? i + 1 : 0; j < second.size(); ++j)
      if (first[i] < second[j] + b.dtype->size && second[j] < first[i] + a.dtype->size) return Overlap::yes;
  return Overlap::no;
}

}  // namespace

CASE(fuzz_views) {
  const View bytes = MUST(dev.allocate(aotc::dtypes::uint8, {kStorageBytes}, false));
  const View starts[] = {bytes, *bytes.reshape({4, 24}), *bytes.reinterpret({&aotc::dtypes::float32, 1, 0, {24}, {4}})};
  Fuzz::run(2000, [&](Fuzz& fuzz) {
    auto view = fuzz.one_in(2) ? starts[fuzz.below(3)] : bytes.reinterpret(any_layout(fuzz));
    for (int step = 0; view && step < 12; ++step) {
      CHECK(lies_within(view->layout(), kStorageBytes));
      (void)view->strides();
      if (auto next = any_view_of(*view, fuzz)) view = next;
    }
    return view.ok();
  });
}

// In storage as large as an address space, too.
VULKAN_CASE(fuzz_overlap) {
  Fuzz::run(20000, [](Fuzz& fuzz) {
    const int64_t size = fuzz.one_in(2) ? kStorageBytes : aotc::detail::kMostBytes;
    const Layout a = any_layout(fuzz), b = any_layout(fuzz);
    if (!aotc::detail::check_layout(a, size).ok() || !aotc::detail::check_layout(b, size).ok()) return false;
    CHECK(lies_within(a, size));
    const Overlap between = aotc::detail::overlap(a, b), within = aotc::detail::self_overlap(a);
    if (a.count() > kMostListed || b.count() > kMostListed) return true;
    CHECK(between == brute_force(a, b, false) && within == brute_force(a, a, true));
    CHECK(!aotc::detail::same_elements(a, b) || offsets_of(a) == offsets_of(b));
    return true;
  });
}
