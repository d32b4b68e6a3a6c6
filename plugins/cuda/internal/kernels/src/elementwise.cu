// Single elementwise operators. The operator is an argument, so that one compilation serves all.
#include "functions.cuh"
#include "map.cuh"

struct Elementwise {
  Map<3> map;  // a function of one number is given it twice
  int64 code;
  Parameters parameters;
};

KERNEL(function, Elementwise) {
  Run<3> run(a.map);
  if (!run.length) return;
  auto x = run.load<T>(1), y = run.load<T>(2);
  run.store<T>([&](int i) { return narrow<T>(apply(a.code, widen(x.at[i]), widen(y.at[i]), a.parameters)); });
}

KERNEL(compare, Elementwise) {
  Run<3> run(a.map);
  if (!run.length) return;
  auto x = run.load<T>(1), y = run.load<T>(2);
  run.store<bool>([&](int i) {
    C left = widen(x.at[i]), right = widen(y.at[i]);
    return (a.code != Less && left == right) || (a.code != Equal && left < right);
  });
}
