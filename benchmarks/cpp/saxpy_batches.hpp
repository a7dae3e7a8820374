// Measures saxpy launches the same way for every library.
#pragma once

#include "job.hpp"

namespace bench {

// `x` and `y` hold one row of `count` floats for each pair.
struct SaxpyInputs {
  explicit SaxpyInputs(const Job& job)
      : pairs(job.number("pairs")),
        count(job.number("count")),
        x(read_input("x", pairs * count)),
        y(read_input("y", pairs * count)) {}

  size_t pairs, count;
  std::vector<float> x, y;
};

// Saxpy has launch(pair, a), wait() and read(pair, y). A sample is how far `meter` advances for one launch.
template <class Saxpy> void serve_saxpy(const Job& job, double (*meter)() = seconds) {
  const SaxpyInputs inputs(job);
  Saxpy saxpy(job, inputs);
  const float a = std::stof(job.option("a"));
  const size_t batches = job.number("batches"), turns = job.number("turns");
  const bool includes_wait = job.option("measure") == "completion";

  auto sample = [&] {
    double total = 0;
    for (size_t batch = 0; batch < batches; ++batch) {
      const double start = meter();
      for (size_t turn = 0; turn < turns; ++turn)
        for (size_t pair = 0; pair < inputs.pairs; ++pair) saxpy.launch(pair, a);
      const double issued = meter();
      saxpy.wait();
      total += (includes_wait ? meter() : issued) - start;
    }
    return total / double(batches * turns * inputs.pairs);
  };
  serve(sample, [&] {
    std::vector<float> y(inputs.y.size());
    for (size_t pair = 0; pair < inputs.pairs; ++pair) saxpy.read(pair, &y[pair * inputs.count]);
    return y;
  });
}

}  // namespace bench
