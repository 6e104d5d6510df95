// IEEE 754 single precision, rounded to nearest even. Subnormal inputs count as zeros, and results
// that are subnormal after rounding become zeros.
package float_pkg;
  typedef struct packed {
    logic sign;
    logic [7:0] exponent;
    logic [22:0] fraction;
  } float_t;

  // The first that is set decides the result.
  typedef struct packed {logic nan, infinite, zero;} special_t;

  typedef struct packed {
    special_t special;
    logic sign;
    logic [9:0] exponent;  // Biased, and signed.
    logic [22:0] fraction;
    logic guard, sticky;
  } unrounded_t;

  function automatic special_t classify(logic [30:0] magnitude);
    return {&magnitude[30:23] && |magnitude[22:0], &magnitude[30:23], ~|magnitude[30:23]};
  endfunction
endpackage
