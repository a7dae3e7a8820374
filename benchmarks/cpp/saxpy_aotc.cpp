// saxpy through aotc's C++ loader.
#include "aotc_device.hpp"
#include "counting_new.hpp"
#include "first_result.hpp"
#include "saxpy_kernels.hpp"

namespace {

using bench::check;
using bench::checked;

class AotcSaxpy {
 public:
  AotcSaxpy(const bench::Job& job, const bench::SaxpyInputs& inputs) {
    const bool as_views = job.option("arrangement") == "views";
    x_ = upload(inputs, inputs.x, as_views);
    y_ = upload(inputs, inputs.y, as_views);
  }

  void launch(size_t pair, float a) { check(kernels_.saxpy(a, x_[pair], y_[pair])); }
  void wait() { check(device_.sync()); }
  void read(size_t pair, float* y) { check(y_[pair].copy_to(y, y_[pair].size())); }

 protected:
  using Rows = std::vector<aotc::Tensor<float, 1>>;

  Rows upload(const bench::SaxpyInputs& inputs, const std::vector<float>& values, bool as_views) {
    Rows rows;
    if (as_views) {
      const auto whole = checked(device_.tensor<float, 2>({inputs.pairs, inputs.count}, values));
      for (size_t pair = 0; pair < inputs.pairs; ++pair) rows.push_back(checked(whole.select(0, pair)));
    } else {
      for (size_t pair = 0; pair < inputs.pairs; ++pair)
        rows.push_back(checked(device_.tensor<float, 1>({inputs.count}, &values[pair * inputs.count])));
    }
    return rows;
  }

  aotc::Device device_ = bench::open_device();
  saxpy_kernels::Kernels kernels_ = checked(saxpy_kernels::load(device_));
  Rows x_, y_;
};

class AotcStructs : public AotcSaxpy {
 public:
  using AotcSaxpy::AotcSaxpy;
  void launch(size_t, float a) { check(kernels_.saxpy_structs(a, bodies_x_, bodies_y_)); }

 private:
  using Bodies = aotc::Tensor<saxpy_kernels::Body, 1>;
  static Bodies as_bodies(const aotc::Tensor<float, 1>& floats) {
    return checked(checked(floats.reshape<2>({-1, 4})).as_struct<saxpy_kernels::Body>());
  }
  Bodies bodies_x_ = as_bodies(x_[0]), bodies_y_ = as_bodies(y_[0]);
};

class AotcRows : public AotcSaxpy {
 public:
  AotcRows(const bench::Job& job, const bench::SaxpyInputs& inputs)
      : AotcSaxpy(job, inputs),
        rows_x_(checked(x_[0].reshape<2>({-1, job.number("width")}))),
        rows_y_(checked(y_[0].reshape<2>({-1, job.number("width")}))) {}
  void launch(size_t, float a) { check(kernels_.saxpy_rows(a, rows_x_, rows_y_)); }

 private:
  aotc::Tensor<float, 2> rows_x_, rows_y_;
};

// A whole batch is one run of a graph. The param is a + 1 and a - 1 in turn, which sums as a does.
class AotcReplay : public AotcSaxpy {
 public:
  AotcReplay(const bench::Job& job, const bench::SaxpyInputs& inputs)
      : AotcSaxpy(job, inputs), graph_(checked(device_.record())) {
    const float a = std::stof(job.option("a"));
    for (size_t launch = 0; launch < job.number("turns") * inputs.pairs; ++launch) {
      const size_t pair = launch % inputs.pairs;
      check(launch < job.number("varying") ? kernels_.saxpy(a_, x_[pair], y_[pair])
                                           : kernels_.saxpy(a, x_[pair], y_[pair]));
    }
    check(graph_.end());
  }

  void launch(size_t, float a) {
    if (is_issued_) return;
    is_issued_ = true;
    a_.set(a + (sign_ = -sign_));
    check(graph_.run());
  }
  void wait() {
    AotcSaxpy::wait();
    is_issued_ = false;
  }

 private:
  aotc::Graph graph_;
  aotc::Param<float> a_;
  float sign_ = 1;
  bool is_issued_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  const bench::Job job(argc, argv);
  if (job.option("measure") == "first") return bench::print_first_result<AotcSaxpy>(job), 0;
  if (job.has("varying")) return bench::serve_saxpy<AotcReplay>(job), 0;
  if (job.option("kernel") == "structs") return bench::serve_saxpy<AotcStructs>(job), 0;
  if (job.option("kernel") == "rows") return bench::serve_saxpy<AotcRows>(job), 0;
  // Reading the options has allocated, so zero here means that a later zero would prove nothing.
  if (bench::allocations() == 0) bench::fail("operator new is not being counted");
  bench::serve_saxpy<AotcSaxpy>(job, job.option("measure") == "allocations" ? bench::allocations : bench::seconds);
}
