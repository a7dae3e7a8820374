// Copies between two blocks of host memory, straight or by way of a tensor, and times one leg.
#include <cstring>

#include "aotc_device.hpp"

int main(int argc, char** argv) {
  const bench::Job job(argc, argv);
  const size_t count = job.number("count");
  const std::string& leg = job.option("leg");
  const std::vector<float> source = bench::read_input("source", count);
  std::vector<float> target(count);
  const aotc::Device device = bench::open_device();
  const auto tensor = bench::checked(device.zeros<float, 1>({count}));
  bench::check(device.sync());

  auto sample = [&] {
    const double start = bench::seconds();
    if (leg == "host") {
      std::memcpy(target.data(), source.data(), count * sizeof(float));
      return bench::seconds() - start;
    }
    bench::check(tensor.copy_from(source));
    bench::check(device.sync());
    const double uploaded = bench::seconds();
    bench::check(tensor.copy_to(target.data(), count));
    return leg == "upload" ? uploaded - start : bench::seconds() - uploaded;
  };
  bench::serve(sample, [&] { return target; });
}
