// Seeded input that favours the numbers at which arithmetic breaks. AOTC_FUZZ multiplies the rounds.
#pragma once

#include <random>

#include "cases.hpp"

__extension__ using Wide = __int128;

class Fuzz {
 public:
  int64_t below(int64_t limit) { return int64_t(bits_() % uint64_t(limit)); }
  int64_t near_zero(int64_t most) { return below(2 * most + 1) - most; }
  bool one_in(int64_t count) { return below(count) == 0; }

  // Mostly `usual`, and else on or beside a power of two of either sign.
  int64_t perhaps_extreme(int64_t usual) {
    if (!one_in(6)) return usual;
    const uint64_t power = uint64_t(1) << (one_in(2) ? 60 + below(4) : below(64));
    return int64_t((one_in(2) ? power : 0 - power) + uint64_t(near_zero(1)));
  }

  // Changes, adds or removes a few bytes.
  std::string mutated(std::string text, std::string_view alphabet) {
    for (int64_t edits = below(4); edits >= 0; --edits) {
      const auto at = size_t(below(int64_t(text.size()) + 1));
      const char byte = one_in(4) ? char(bits_()) : alphabet[size_t(below(int64_t(alphabet.size())))];
      text.replace(at, one_in(8) ? text.npos : size_t(below(2)), size_t(below(one_in(4) ? 24 : 2)), byte);
    }
    return text;
  }

  // `round` says whether its input was accepted, and a fuzzer that sees only one answer is broken.
  template <class Round> static void run(int64_t rounds, Round round) {
    if (const char* factor = std::getenv("AOTC_FUZZ")) rounds *= std::atoll(factor);
    Fuzz fuzz;
    int64_t accepted = 0;
    for (int64_t each = 0; each < rounds; ++each) accepted += round(fuzz);
    CHECK(accepted > rounds / 100 && accepted < rounds);
  }

 private:
  std::mt19937_64 bits_;
};
