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

  function automatic float_t rounded(unrounded_t x);
    logic [32:0] sum;
    sum = {x.exponent, x.fraction} + {32'b0, x.guard && (x.sticky || x.fraction[0])};
    if (x.special.nan) return 32'h7FC0_0000;
    if (x.special.infinite) return {x.sign, 8'hFF, 23'b0};
    if (x.special.zero || sum[32] || sum[31:23] == 0) return {x.sign, 31'b0};
    if (sum[31:23] >= 255) return {x.sign, 8'hFF, 23'b0};
    return {x.sign, sum[30:0]};
  endfunction
endpackage
